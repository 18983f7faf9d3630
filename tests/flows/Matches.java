import java.util.*;
import java.util.regex.*;

/** Reads a line of texts and then a pattern a line, in Base64. Prints a 1 or a 0 for each pair. */
public class Matches {
    static final int FLAGS =
        Pattern.CASE_INSENSITIVE | Pattern.UNICODE_CASE | Pattern.DOTALL | Pattern.MULTILINE;

    static String decoded(String word) {
        return new String(Base64.getDecoder().decode(word), java.nio.charset.StandardCharsets.UTF_8);
    }

    public static void main(String[] arguments) {
        Scanner lines = new Scanner(System.in);
        List<String> texts = Arrays.stream(lines.nextLine().split(" ")).map(Matches::decoded).toList();
        while (lines.hasNextLine()) {
            String written = decoded(lines.nextLine());
            Pattern pattern;
            try {
                pattern = Pattern.compile(written, FLAGS);
            } catch (PatternSyntaxException notOne) {
                pattern = Pattern.compile(Pattern.quote(written), FLAGS);
            }
            StringBuilder row = new StringBuilder();
            for (String text : texts) {
                row.append(written.equals(text) || pattern.matcher(text).matches() ? 1 : 0);
            }
            System.out.println(row);
        }
    }
}
