//! What kind of source a text is.

use anyhow::{Result, bail};
use memchr::memmem;
use topo_order_core::topology::conf;

use super::cabling::ibnetdiscover;
use super::gathered::Lines;
use super::{json, xnames, yaml};

/// How much of a text is looked at. Titles, comments and warnings above the data are far shorter.
const HEAD_BYTES: usize = 1 << 20;

/// The format of a topology source.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Conf,
    Yaml,
    Ibnetdiscover,
    Lldp,
    Aws,
    Google,
    Kubernetes,
    Oracle,
    Xnames,
    Table,
}

/// Strings that only one kind of JSON has, or only it and those above it.
const MARKS: [(Kind, &[&str]); 5] = [
    (Kind::Aws, &["\"InstanceId\"", "\"Instances\"", "\"Reservations\""]),
    (Kind::Google, &["\"compute#instance\"", "\"resourceStatus\""]),
    (Kind::Kubernetes, &["\"apiVersion\"", "\"metadata\""]),
    (Kind::Lldp, &["\"lldp\""]),
    (Kind::Oracle, &["\"rdmaTopologyData\"", "\"customerLocalBlock\"", "\"rackId\""]),
];

impl Kind {
    /// Identifies the format of `text`. Text in no other format is a table.
    pub fn of(text: &str) -> Result<Self> {
        if conf::is_slurm_format(text) {
            return Ok(Self::Conf);
        }
        let end = memchr::memrchr(b'\n', &text.as_bytes()[..text.len().min(HEAD_BYTES)]);
        let head =
            &text[..end.filter(|_| text.len() > HEAD_BYTES).unwrap_or(text.floor_char_boundary(HEAD_BYTES))];
        let is_json = Lines::new(head).any(|line| json::starts_document(line.text));
        if is_json {
            let has = |mark: &&str| memmem::find(text.as_bytes(), mark.as_bytes()).is_some();
            let in_head = |mark: &&str| memmem::find(head.as_bytes(), mark.as_bytes()).is_some();
            let marked = MARKS.iter().find(|(_, marks)| marks.iter().any(in_head));
            if let Some(&(kind, _)) = marked.or_else(|| MARKS.iter().find(|(_, marks)| marks.iter().any(has)))
            {
                return Ok(kind);
            }
        }
        for line in head.lines() {
            if ibnetdiscover::recognises(line) {
                return Ok(Self::Ibnetdiscover);
            } else if yaml::recognises(line) {
                return Ok(Self::Yaml);
            } else if line.starts_with("NETWORKNODES\t") || line.contains(" DescribeInstanceTopology ") {
                bail!("AWS's output formats text and table are not supported: use --output json");
            }
        }
        if is_json {
            bail!(
                "no topology found: expected JSON from aws ec2 describe-instance-topology, gcloud compute \
                 instances list, kubectl get nodes or lldpctl"
            );
        }
        Ok(if xnames::recognises(head) { Self::Xnames } else { Self::Table })
    }
}
