//! What the accounts say of one job.

/// The node list of a job that never ran.
pub(crate) const NONE_ASSIGNED: &str = "None assigned";

/// Text that the listing lacks is empty.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct PastJob<'a> {
    /// Such as `12`, `12_3` in an array, or `12+1` in a heterogeneous job.
    pub id: &'a str,
    /// The user's name, or else the uid.
    pub user: &'a str,
    /// The partition's name.
    pub partition: &'a str,
    /// The cluster's name.
    pub cluster: &'a str,
    /// The start time in any form, or other text that tells the runs of a requeued job apart.
    pub start: &'a str,
    /// The job's nodes, as a hostlist.
    pub nodelist: &'a str,
    /// How long it ran, if that is known.
    pub seconds: Option<u32>,
}

/// One item of a listing.
pub enum Entry<'a> {
    Job(PastJob<'a>),
    /// The number of a line that a job's name or comment has broken.
    Unreadable(usize),
}

impl<'a> PastJob<'a> {
    /// Whether the job got nodes.
    pub fn has_run(&self) -> bool {
        !["", NONE_ASSIGNED, "(null)"].iter().any(|none| self.nodelist.eq_ignore_ascii_case(none))
    }

    /// The id of the array of which it is a task.
    pub fn array(&self) -> Option<&'a str> {
        self.id.split_once('_').map(|(array, _)| array)
    }

    /// The id of the heterogeneous job of which it is a component.
    pub fn heterogeneous_job(&self) -> Option<&'a str> {
        self.id.split_once('+').filter(|(_, offset)| !offset.is_empty()).map(|(job, _)| job)
    }

    /// sacct ends a value that is too wide for its column with a `+`.
    pub fn has_whole_id(&self) -> bool {
        !self.id.ends_with('+')
    }
}
