//! Splits PTX into statements.

/// Directives that end with their line, and have no semicolon.
const LINE_DIRECTIVES: [&str; 5] = [".version", ".target", ".address_size", ".file", ".loc"];

pub enum Statement {
    /// What stands before a `{` outside any function.
    Header(String),
    /// The `}` that matches it.
    End,
    /// A `{` within a function, which gives labels a scope.
    Open,
    Close,
    Label(String),
    /// An instruction or a declaration. It is `own` if cancel-device wrote it.
    Text {
        text: String,
        own: bool,
    },
    /// What follows `// cancel:` on a line of its own.
    Note(String),
}

/// Calls `emit` with each statement and the line on which it starts. Tells whether the text ends
/// between two statements, outside any function.
pub fn split(ptx: &str, mut emit: impl FnMut(Statement, usize)) -> bool {
    let (mut text, mut start) = (String::new(), 0);
    let (mut depth, mut in_comment) = (0u32, false);
    // Within a vector operand or an initialiser.
    let mut operand_depth = 0u32;
    for (number, line) in ptx.lines().enumerate() {
        let (code, comment) = without_comments(line, &mut in_comment);
        let note = comment.trim().strip_prefix("cancel:");
        let own = note == Some("own");
        if code
            .split_whitespace()
            .next()
            .is_some_and(|word| LINE_DIRECTIVES.contains(&word))
        {
            emit(
                Statement::Text {
                    text: code.trim().into(),
                    own,
                },
                number,
            );
            continue;
        }
        let mut chars = code.chars().chain([' ']).peekable();
        let mut in_string = false;
        while let Some(char) = chars.next() {
            in_string ^= char == '"';
            let is_name = || !text.trim_end().contains([' ', '\t', '.']);
            let statement = match char {
                _ if in_string => continue,
                '{' if depth == 0 && !text.contains('=') => {
                    depth = 1;
                    Statement::Header(std::mem::take(&mut text))
                }
                '{' if text.is_empty() => {
                    depth += 1;
                    Statement::Open
                }
                '}' if operand_depth == 0 => {
                    text.clear();
                    depth = depth.saturating_sub(1);
                    start = number;
                    match depth {
                        0 => Statement::End,
                        _ => Statement::Close,
                    }
                }
                ';' => Statement::Text {
                    text: std::mem::take(&mut text),
                    own,
                },
                ':' if is_name() && chars.peek() != Some(&':') => {
                    Statement::Label(std::mem::take(&mut text).trim().into())
                }
                _ if text.is_empty() && char.is_whitespace() => continue,
                _ => {
                    if text.is_empty() {
                        start = number;
                    }
                    operand_depth = operand_depth + u32::from(char == '{') - u32::from(char == '}');
                    text.push(char);
                    continue;
                }
            };
            emit(statement, start);
        }
        if let Some(note) = note.filter(|_| !own) {
            emit(Statement::Note(note.into()), number);
        }
    }
    depth == 0 && text.is_empty() && !in_comment
}

/// The line's code, and its `//` comment.
fn without_comments<'a>(line: &'a str, in_comment: &mut bool) -> (String, &'a str) {
    let (mut code, mut in_string) = (String::new(), false);
    let mut chars = line.char_indices();
    while let Some((at, char)) = chars.next() {
        let rest = &line[at..];
        if !in_string && rest.starts_with(if *in_comment { "*/" } else { "/*" }) {
            *in_comment = !*in_comment;
            chars.next();
        } else if !*in_comment {
            if let Some(comment) = rest.strip_prefix("//").filter(|_| !in_string) {
                return (code, comment);
            }
            in_string ^= char == '"';
            code.push(char);
        }
    }
    (code, "")
}
