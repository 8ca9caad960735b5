//! The output of `sacct --json`, a job at a time.

use std::fmt;
use std::io::Read;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::job::{Entry, PastJob};

#[derive(Deserialize)]
struct Job {
    job_id: u32,
    user: Option<String>,
    /// Slurm 22.05 can lack the user above.
    association: Option<Association>,
    partition: Option<String>,
    cluster: Option<String>,
    nodes: Option<String>,
    time: Time,
    array: Option<Part>,
    het: Option<Part>,
}

#[derive(Deserialize)]
struct Association {
    user: Option<String>,
}

#[derive(Deserialize)]
struct Time {
    elapsed: Option<Number>,
    start: Option<Number>,
}

/// A job's place in an array or in a heterogeneous job.
#[derive(Deserialize)]
struct Part {
    job_id: Option<u32>,
    #[serde(alias = "job_offset")]
    task_id: Option<Number>,
}

/// From Slurm 23.02, a number that may be absent is an object.
#[derive(Deserialize)]
#[serde(untagged)]
enum Number {
    Plain(i64),
    Flagged { set: bool, number: i64 },
}

fn value(number: &Option<Number>) -> Option<u32> {
    match *number.as_ref()? {
        Number::Plain(number) | Number::Flagged { set: true, number } => number.try_into().ok(),
        Number::Flagged { set: false, .. } => None,
    }
}

impl Job {
    fn id(&self) -> String {
        let within = |part: &Option<Part>, separator: char| {
            let Part { job_id, task_id } = part.as_ref()?;
            Some(format!("{}{separator}{}", job_id.filter(|&id| id > 0)?, value(task_id)?))
        };
        within(&self.array, '_').or_else(|| within(&self.het, '+')).unwrap_or_else(|| self.job_id.to_string())
    }
}

/// Takes several documents in a row, too.
pub(crate) fn read(input: impl Read, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    let mut visit = |job: Job| {
        let user = job.user.clone().or_else(|| job.association.as_ref()?.user.clone());
        let [user, partition, cluster, nodelist] =
            [&user, &job.partition, &job.cluster, &job.nodes].map(|text| text.as_deref().unwrap_or_default());
        let (id, start) = (&job.id(), &value(&job.time.start).unwrap_or(0).to_string());
        visit(Entry::Job(PastJob {
            id,
            user,
            partition,
            cluster,
            start,
            nodelist,
            seconds: value(&job.time.elapsed),
        }))
    };
    let mut json = serde_json::Deserializer::from_reader(std::io::BufReader::new(input));
    while json.end().is_err() {
        ensure!(
            json.deserialize_map(Jobs(&mut visit))?,
            "the JSON has no key \"jobs\", expected the output of sacct --json"
        );
    }
    Ok(())
}

/// Walks the document and its list of jobs, and tells whether there was one.
struct Jobs<'a>(&'a mut dyn FnMut(Job) -> Result<()>);

impl<'de> Visitor<'de> for Jobs<'_> {
    type Value = bool;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("the jobs of sacct --json")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut document: A) -> Result<bool, A::Error> {
        let mut has_jobs = false;
        while let Some(key) = document.next_key::<String>()? {
            match &*key {
                "jobs" => has_jobs = document.next_value_seed(Jobs(self.0))?,
                _ => _ = document.next_value::<IgnoredAny>()?,
            }
        }
        Ok(has_jobs)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut jobs: A) -> Result<bool, A::Error> {
        while let Some(job) = jobs.next_element()? {
            (self.0)(job).map_err(|error| de::Error::custom(format!("{error:#}")))?;
        }
        Ok(true)
    }
}

impl<'de> DeserializeSeed<'de> for Jobs<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<bool, D::Error> {
        json.deserialize_seq(self)
    }
}
