//! Writing a sweep's cases, without harm to the results that it has.

use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;
use topo_order_core::text;

use super::dat::Template;
use super::manifest::{Case, Manifest};
use super::options::Options;
use super::problem::{MOST_CASES, Problem};
use super::size::Size;
use super::sweep::{OUTPUT, Sweep, is_sweep, lock, make_folder};
use super::{runs, script};
use crate::report::kit::{Column, Table};

impl Sweep {
    /// Writes a sweep below `root`, or plans the one that is there anew. Its results all stay.
    pub(crate) fn plan(
        root: &Path,
        size: Size,
        problems: &[Problem],
        template: &Template,
        options: Options,
    ) -> Result<Self> {
        ensure!(!is_sweep(root), "{} is itself a sweep: give --dir its parent directory", root.display());
        let folder = root.join(format!("{}_nodes_{}_cores_tests", size.nodes, size.ranks()));
        make_folder(&folder.join(OUTPUT))?;
        let _lock = lock(&folder)?;
        let mut sweep = if is_sweep(&folder) {
            Self::open(&folder)?
        } else {
            Self { folder, manifest: Manifest::new(size) }
        };
        sweep.manifest.size = size;
        sweep.manifest.options = options.or(sweep.manifest.options);
        // Whatever can be refused is refused before a file changes.
        script::sbatch_options(&sweep, &sweep.manifest.options)?;
        sweep.select(problems)?;
        sweep.write_inputs(problems, template)?;
        script::write(&sweep, &sweep.manifest.options)?;
        sweep.save()?;
        Ok(sweep)
    }

    fn select(&mut self, problems: &[Problem]) -> Result<()> {
        if !self.was_submitted()? {
            self.manifest.cases.clear();
        }
        let cases = &mut self.manifest.cases;
        cases.iter_mut().for_each(|case| case.planned = false);
        for &problem in problems {
            match cases.iter_mut().find(|case| case.problem == problem) {
                Some(case) => case.planned = true,
                None => cases.push(Case { problem, planned: true }),
            }
        }
        ensure!(
            cases.len() <= MOST_CASES,
            "the sweep would have {} cases in all, more than the limit of {MOST_CASES}: give another --dir",
            cases.len()
        );
        Ok(())
    }

    fn write_inputs(&self, problems: &[Problem], template: &Template) -> Result<()> {
        let inputs = problems.iter().map(|&problem| (problem, template.fill(problem)));
        let changed =
            inputs.filter(|(problem, new)| text::read(&self.input(*problem)).ok().as_ref() != Some(new));
        let changed = changed.collect_vec();
        let replaced =
            changed.iter().map(|&(problem, _)| problem).filter(|&problem| self.input(problem).exists());
        self.ensure_unused(&replaced.collect_vec())?;
        changed.iter().try_for_each(|(problem, input)| {
            make_folder(&self.folder.join(problem.to_string()))?;
            text::write(&self.input(*problem), |out| out.write_all(input.as_bytes()))
        })
    }

    /// A result is worth nothing beside an HPL.dat that did not give it.
    fn ensure_unused(&self, problems: &[Problem]) -> Result<()> {
        if problems.is_empty() || !self.was_submitted()? {
            return Ok(());
        }
        let refusal = |problem, why| {
            let input = self.input(problem);
            format!("{} would change, but {why}: give the same --template, or another --dir", input.display())
        };
        let runs = runs::read(self)?;
        for &problem in problems {
            let solved = runs.get(&problem).into_iter().flatten().any(|run| !run.log.solves.is_empty());
            ensure!(!solved, refusal(problem, "the case has a result"));
        }
        for case in self.queue()?.iter().filter_map(|task| self.manifest.cases.get(task.index)) {
            ensure!(
                !problems.contains(&case.problem),
                refusal(case.problem, "the case's job is in the queue")
            );
        }
        Ok(())
    }

    /// The planned cases, for a terminal.
    pub(crate) fn table(&self) -> String {
        let numbers = ["NB", "N", "P", "Q", "memory"].map(Column::number);
        let mut table = Table::new(numbers.into_iter().chain([Column::words("case")]));
        for (_, problem @ Problem { n, nb, p, q }) in self.planned() {
            let share = 800.0 * (n as f64).powi(2) / self.manifest.size.total_memory() as f64;
            let numbers = [nb.into(), n, p.into(), q.into()].map(|number| number.to_string());
            table.push(numbers.into_iter().chain([format!("{share:.1}%"), problem.to_string()]));
        }
        table.text()
    }
}
