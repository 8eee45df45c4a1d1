//! Turns each `@Name` of a query into a `$1`, leaving strings, quoted names and comments alone.

use bulkhead_sdk::{Error, Result};

/// Gives the query with numbered placeholders and without its final `;`, and the names that the numbers stand for.
pub(crate) fn number(sql: &str, offered: &[String]) -> Result<(String, Vec<String>)> {
    let (mut numbered, mut used, mut rest) = (String::new(), Vec::<String>::new(), sql);
    while let Some((token, after)) = rest.split_at_checked(token_length(rest)).filter(|_| !rest.is_empty()) {
        rest = after;
        let name = token.strip_prefix('@').filter(|name| !name.is_empty());
        match name {
            Some(name) if offered.iter().any(|parameter| parameter == name) => {
                if !used.iter().any(|known| known == name) {
                    used.push(name.into());
                }
                let position = used.iter().take_while(|known| *known != name).count() + 1;
                // A `$` straight after a word would be a part of it.
                let gap = if numbered.ends_with(is_word) { " " } else { "" };
                numbered += &format!("{gap}${position}");
            }
            // `<@` and `@@` are operators.
            Some(name) if !numbered.ends_with(['<', '@']) => {
                return Err(Error::configuration(format!("it uses @{name}, but its path has no [{name}]")));
            }
            _ if token == "$" => return Err(Error::configuration("it has a numbered parameter; write @Name instead")),
            _ if token == ";" && is_blank(rest) => break,
            _ => numbered += token,
        }
    }
    Ok((numbered, used))
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn is_blank(mut text: &str) -> bool {
    while text.starts_with(char::is_whitespace) || text.starts_with("--") || text.starts_with("/*") {
        text = text.get(token_length(text)..).unwrap_or_default();
    }
    text.is_empty()
}

/// What is not closed runs to the end, and the host then refuses the statement.
fn token_length(text: &str) -> usize {
    let from = |start: usize| text.get(start..).unwrap_or_default();
    let through = |start: usize, end: &str| from(start).find(end).map(|at| start + at + end.len());
    let word = |start: usize| text.len() - from(start).trim_start_matches(is_word).len();
    let length = match text.as_bytes() {
        // A doubled quote reads as two tokens in a row, which comes to the same.
        [b'\'', ..] => through(1, "'"),
        [b'"', ..] => through(1, "\""),
        [b'e' | b'E', b'\'', body @ ..] => escape_string_length(body).map(|length| length + 2),
        [b'-', b'-', ..] => text.find(['\n', '\r']),
        [b'/', b'*', ..] => comment_length(text.as_bytes()),
        [b'$', ..] if from(word(1)).starts_with('$') => text.get(..=word(1)).and_then(|tag| through(tag.len(), tag)),
        [b'@', ..] => Some(word(1)),
        _ if text.starts_with(is_word) => text.find(|c| !is_word(c) && c != '$'),
        _ => text.chars().next().map(char::len_utf8),
    };
    length.unwrap_or(text.len())
}

fn escape_string_length(body: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        match body.get(at..)? {
            [b'\\', ..] | [b'\'', b'\'', ..] => at += 2,
            [b'\'', ..] => return Some(at + 1),
            _ => at += 1,
        }
    }
}

/// Block comments nest.
fn comment_length(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        (at, depth) = match text.get(at..)? {
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    Some(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(sql: &str) -> Result<(String, Vec<String>)> {
        number(sql, &["Site", "Id", "Id2"].map(String::from))
    }

    #[test]
    fn names_are_numbered_in_the_order_of_their_first_use() {
        let expected = ("a<$1 AND b=$2::int OR $1 = c".into(), vec!["Id2".into(), "Id".into()]);
        assert_eq!(numbered("a<@Id2 AND b=@Id::int OR@Id2 = c; -- done\n"), Ok(expected));
    }

    #[test]
    fn strings_names_comments_and_operators_stay_as_they_are() {
        for sql in [
            r#"'a''@Id' "é@Id" E'''\'@Id' date'\' '@Id' $$ @Id $$ $x$ $$ @Id $x$ a$1"#,
            "-- @Id\n /* /* */ @Id */ a <@b AND c @@d AND @ e; f",
            "'@Id",
        ] {
            assert_eq!(numbered(sql), Ok((sql.into(), Vec::new())));
        }
    }

    #[test]
    fn a_parameter_that_the_path_lacks_is_named() {
        assert_eq!(numbered("a = @id"), Err(Error::configuration("it uses @id, but its path has no [id]")));
        assert!(numbered("a = $1").unwrap_err().to_string().contains("@Name"));
    }
}
