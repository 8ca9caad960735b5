//! A web page with no script, which needs no other file.

use std::fmt;

use super::figure::Figure;
use super::table::Table;
use super::text::escaped;

pub(crate) struct Page {
    title: String,
    parts: Vec<String>,
}

impl Page {
    pub(crate) fn new(title: &str) -> Self {
        Self { title: escaped(title), parts: Vec::new() }
    }

    pub(crate) fn heading(&mut self, text: &str) -> &mut Self {
        self.add(format!("<h2>{}</h2>", escaped(text)))
    }

    /// The sentence to read if one reads no other.
    pub(crate) fn verdict(&mut self, text: &str) -> &mut Self {
        self.add(format!("<p><strong>{}</strong></p>", escaped(text)))
    }

    pub(crate) fn paragraph(&mut self, text: &str) -> &mut Self {
        self.add(format!("<p>{}</p>", escaped(text)))
    }

    /// Small print on how to read what stands above it.
    pub(crate) fn key(&mut self, text: &str) -> &mut Self {
        self.add(format!(r#"<p class="key">{}</p>"#, escaped(text)))
    }

    pub(crate) fn table(&mut self, table: &Table) -> &mut Self {
        self.add(table.html())
    }

    pub(crate) fn figure(&mut self, figure: &Figure) -> &mut Self {
        self.add(figure.html())
    }

    fn add(&mut self, html: String) -> &mut Self {
        self.parts.push(html);
        self
    }
}

impl fmt::Display for Page {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8"/>
<meta name="viewport" content="width=device-width, initial-scale=1"/>
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<h1>{title}</h1>
{body}
</body>
</html>
"#,
            title = self.title,
            style = include_str!("page.css"),
            body = self.parts.join("\n"),
        )
    }
}
