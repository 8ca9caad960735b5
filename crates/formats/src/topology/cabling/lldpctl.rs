//! The JSON that `lldpctl -f json` prints on one host.

use std::fmt;

use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::topology::json::{Many, Members, Text};

/// How the port types start that are too slow for anything but management.
const SLOW: [&str; 3] = ["10Base", "100Base", "1000Base"];
/// The keys of a chassis that are of no use here.
const DETAILS: [&str; 4] = ["descr", "mgmt-ip", "mgmt-iface", "ttl"];

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Answer<'a> {
    lldp: Interfaces<'a>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"), expecting = "the object that `lldpctl -f json` prints")]
struct Interfaces<'a> {
    #[serde(default)]
    interface: Many<Members<'a, Neighbour<'a>>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(crate) struct Neighbour<'a> {
    pub(crate) chassis: Chassis<'a>,
    port: Option<Port<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Port<'a> {
    #[serde(rename = "auto-negotiation")]
    negotiation: Option<Negotiation<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Negotiation<'a> {
    current: Option<Text<'a>>,
}

#[derive(Default)]
pub(crate) struct Chassis<'a> {
    pub(crate) name: Option<Text<'a>>,
    pub(crate) id: Option<Id<'a>>,
    pub(crate) role: Role,
}

/// What a neighbour says that it is.
#[derive(Default, Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// A bridge or a router.
    Switch,
    Other,
    /// Capabilities are optional, and some switches send none.
    #[default]
    Untold,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(crate) struct Id<'a> {
    pub(crate) value: Text<'a>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Capability<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    enabled: bool,
}

impl Role {
    fn of(capabilities: &[Capability]) -> Self {
        let mut enabled = capabilities.iter().filter(|capability| capability.enabled).peekable();
        if enabled.peek().is_none() {
            Self::Untold
        } else if enabled.any(|capability| matches!(&*capability.kind, "Bridge" | "Router")) {
            Self::Switch
        } else {
            Self::Other
        }
    }
}

impl<'a> Neighbour<'a> {
    /// Each neighbour in what one host printed, with the host's interface to it.
    pub(crate) fn parse_all(json: &'a str) -> serde_json::Result<impl Iterator<Item = (Text<'a>, Self)>> {
        if json.starts_with("{\"lldp\": [") {
            return Err(Error::custom(
                "the format json0 is not supported; gather the output of `lldpctl -f json`",
            ));
        }
        let answer: Answer = serde_json::from_str(json)?;
        Ok(answer.lldp.interface.0.into_iter().flat_map(|interface| interface.0))
    }

    pub(crate) fn is_slow(&self) -> bool {
        let kind = self.port.as_ref().and_then(|port| port.negotiation.as_ref()?.current.as_deref());
        kind.is_some_and(|kind| SLOW.iter().any(|slow| kind.starts_with(slow)))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Chassis<'a> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Chassis::default())
    }
}

/// A chassis that has a name is wrapped in an object whose one key is that name.
impl<'de: 'a, 'a> Visitor<'de> for Chassis<'a> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a chassis")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some(key) = object.next_key::<Text>()? {
            match &*key {
                "id" => self.id = Some(object.next_value()?),
                "capability" => self.role = Role::of(&object.next_value::<Many<_>>()?.0),
                other if self.id.is_some() || DETAILS.contains(&other) => {
                    _ = object.next_value::<IgnoredAny>()?
                }
                _ => self = Self { name: Some(key), ..object.next_value()? },
            }
        }
        Ok(self)
    }
}
