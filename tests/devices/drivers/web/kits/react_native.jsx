import React, {useState} from 'react';
import {createRoot} from 'react-dom/client';
import {
  Button, Modal, Pressable, ScrollView, Switch, Text, TextInput, TouchableOpacity, View,
} from 'react-native-web';

const row = {flexDirection: 'row', justifyContent: 'space-between', alignItems: 'center', padding: 12};
const Row = ({label, children}) => <View style={row}><Text>{label}</Text>{children}</View>;

function Library() {
  const [state, setState] = useState({title: 'Untitled', search: '', shelf: 'Poetry', lent: false, signed: false});
  const set = (name) => (value) => setState((old) => ({...old, [name]: value}));
  window.state = state;
  return (
    <View style={{flex: 1}}>
      <TextInput style={row} placeholder="Search" value={state.search} onChangeText={set('search')}
        onSubmitEditing={() => done.push(`search ${state.search}`)} />
      <Row label="Title"><TextInput value={state.title} onChangeText={set('title')} /></Row>
      <Row label="Lent out"><Switch value={state.lent} onValueChange={set('lent')} /></Row>
      <Pressable style={row} role="checkbox" aria-checked={state.signed} onPress={() => set('signed')(!state.signed)}>
        <Text>Signed</Text>
      </Pressable>
      <Row label="Shelf">
        {['Poetry', 'Travel'].map((each) => (
          <Pressable key={each} role="radio" aria-checked={state.shelf === each} onPress={() => set('shelf')(each)}>
            <Text>{each}</Text>
          </Pressable>
        ))}
      </Row>
      <Button title="Save" onPress={() => done.push('save')} />
      <Pressable style={row} disabled onPress={() => done.push('sell')}><Text>Sell</Text></Pressable>
      <TouchableOpacity style={row} onPress={() => set('asking')(true)}><Text>Give away</Text></TouchableOpacity>
      <ScrollView>
        {Array.from({length: 40}, (_, n) => (
          <Pressable key={n} style={row} onPress={() => done.push(`book ${n}`)} onLongPress={() => done.push(`held ${n}`)}>
            <Text selectable={false}>Book {n}</Text>
          </Pressable>
        ))}
      </ScrollView>
      <Modal transparent visible={!!state.asking} animationType="slide">
        <View style={{flex: 1, justifyContent: 'flex-end', backgroundColor: '#0008'}}>
          <Pressable style={{...row, backgroundColor: 'white'}} onPress={() => { set('asking')(false); done.push('given'); }}>
            <Text>To a friend</Text>
          </Pressable>
        </View>
      </Modal>
    </View>
  );
}

createRoot(document.getElementById('root')).render(<Library />);
