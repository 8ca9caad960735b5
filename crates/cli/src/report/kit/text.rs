//! Users' text, made safe for a terminal or a page.

/// Names from files and logs must not steer the terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, "?")
}

/// Printable, and no wider than `width`. A list is cut after a whole item if it can be.
pub(crate) fn clip(text: &str, width: usize) -> String {
    if text.chars().count() <= width {
        return printable(text);
    }
    let start: String = text.chars().take(width.saturating_sub(3)).collect();
    printable(start.rfind(',').map_or(&*start, |comma| &start[..=comma])) + "..."
}

/// For the content of an element, where no control character but the end of a line is allowed.
pub(super) fn escaped(text: &str) -> String {
    let lines: Vec<_> = text.split('\n').map(printable).collect();
    html_escape::encode_text(&lines.join("\n")).into_owned()
}
