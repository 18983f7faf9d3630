*** Settings ***
Documentation     An ordinary suite for AppiumLibrary. lab.resource is what `config robot` prints.
Resource          lab.resource
Test Teardown     Close Lab Applications

*** Test Cases ***
Signing In On Android
    Sign In On    0

Signing In On iOS
    Sign In On    1

That Is Meant To Fail
    Open    0
    Click Element    accessibility_id=basket

*** Keywords ***
Open
    [Arguments]    ${number}
    ${capabilities}=    Evaluate    json.loads(os.environ["PHONES"])[${number}]
    Open Lab Application    &{capabilities}

Sign In On
    [Arguments]    ${number}
    Open    ${number}
    Input Text    accessibility_id=username    robot
    Input Password    accessibility_id=password    open sesame
    Click Element    accessibility_id=sign-in
    Wait Until Page Contains    Welcome, robot
    Element Text Should Be    accessibility_id=greeting    Welcome, robot
    Capture Page Screenshot
    Terminate Application    com.example.demo
    Activate Application    com.example.demo
    Page Should Contain Element    accessibility_id=sign-in
