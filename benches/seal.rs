//! `seal PLAN.json` prints the variables in which srun would send that plan, for plugin.sh.

use std::{env, fs};

use anyhow::{Context, Result};
use topo_order_core::job::{Action, JobOrder, Message, Packed, StepPlan};
use topo_order_core::launch::plan_json;

fn main() -> Result<()> {
    let (plan, _) = plan_json::read(&fs::read(env::args().nth(1).context("usage: seal PLAN.json")?)?)?;
    let job_order = JobOrder {
        job_id: 0,
        original_nodelist: plan.nodelist(),
        nodelist: plan.nodelist(),
        directory: None,
    };
    let plan =
        Packed::new(&StepPlan { job_cores: None, plan, job_order, local_traffic: Default::default() })?;
    let message = Message {
        is_explicit: true,
        action: Action::Order { plan, process_map: None },
        ..Message::default()
    };
    message.encode_variables()?.iter().for_each(|(name, value)| println!("{name}={value}"));
    Ok(())
}
