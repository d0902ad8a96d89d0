//! Lands several finished jobs after one check, so that the check is not the limit of a large run.
//!
//! Their commits are stacked in git's object store, and the top is checked. If that fails, halving
//! finds the first job that breaks it. Those below land, and those above are stacked again.

use anyhow::{Context as _, Result};

use super::{FailedCheck, Lander, method_for, send_back};
use crate::job::stages::verify;
use crate::job::{Conclusion, Context, Job, Stage, far};
use crate::logging::OrLog;
use crate::process::signals;
use crate::worktree::Worktree;
use crate::worktree::land::{Landing, Plan, Proposal};
use crate::{event, text};

/// A job that is ready to land.
struct Member<'a> {
    job: &'a mut Job,
    worktree: Worktree,
    conclusion: Conclusion,
    verified: Option<String>,
}

/// Takes as many of the jobs as it can to Retire, and any that breaks the check back to its agent. The
/// others stay at Land. Landing one alone then says what is in its way.
pub fn land_together<'a>(run: Context, jobs: impl Iterator<Item = &'a mut Job>) -> Result<()> {
    let Some(script) = &run.settings.verify else {
        return Ok(());
    };
    let mut waiting: Vec<_> = jobs.filter_map(|job| Member::of(run, job)).collect();
    let destination = |it: &Member| (it.worktree.base_branch.clone(), it.job.away.is_some());
    let shared = waiting.first().map(destination);
    waiting.retain(|member| Some(destination(member)) == shared);
    while waiting.len() > 1 {
        signals::check()?;
        let landing = Landing::begin(&run.config.dirs, std::slice::from_ref(&waiting[0].worktree))?;
        let proposals = stack_up(run, &mut waiting);
        let (passing, failure) = find_passing(run, script, &mut waiting, &proposals)?;
        let mut rest = waiting.split_off(passing);
        if !land(run, &landing, &mut waiting, &proposals)? {
            return Ok(());
        }
        if let Some(output) = failure {
            let culprit = rest.remove(0).job;
            culprit.tally.verify_output = Some(output);
            culprit.stage = send_back(run, culprit, &FailedCheck(script.clone()))?;
            culprit.save(run.state_dir)?;
        }
        waiting = rest;
    }
    Ok(())
}

impl<'a> Member<'a> {
    fn of(run: Context, job: &'a mut Job) -> Option<Self> {
        let Stage::Land {
            conclusion,
            verified,
            proposed: None,
        } = job.stage.clone()
        else {
            return None;
        };
        let worktree = job
            .worktree()
            .filter(|worktree| worktree.is_linked())?
            .clone();
        let is_on_branch =
            job.lands_apart || run.git(&worktree.repository).branch() == worktree.base_branch;
        // A job that has changed the check is checked with the earlier version, which is for it alone.
        let is_plain = job.protection.changed.is_empty();
        (is_on_branch && is_plain).then_some(Self {
            job,
            worktree,
            conclusion,
            verified,
        })
    }
}

fn plan_on<'a>(
    run: Context,
    below: Option<&str>,
    worktree: &'a Worktree,
    job: &Job,
    conclusion: &Conclusion,
) -> Result<Plan<'a>> {
    let git = run.git(&worktree.repository);
    let tip = git.tip_of(&worktree.branch).context("the branch is gone")?;
    Plan::make_on(below, worktree, &tip, method_for(job, conclusion), &git)
}

/// Returns each member's commit, made on the one before. A member that conflicts is left out.
fn stack_up(run: Context, members: &mut Vec<Member>) -> Vec<Proposal> {
    let mut proposals = Vec::<Proposal>::new();
    members.retain_mut(|it| {
        let below = proposals.last().map(|proposal| proposal.commit.as_str());
        let mut propose = || {
            let plan = plan_on(run, below, &it.worktree, it.job, &it.conclusion)?;
            it.job.tally.add_notes(plan.get_ready()?);
            plan.propose()
        };
        propose()
            .map(|proposal| proposals.push(proposal))
            .or_log()
            .is_some()
    });
    proposals
}

/// Returns how many members pass together, and what the check prints with the next one, if there is
/// one.
fn find_passing(
    run: Context,
    script: &str,
    members: &mut [Member],
    proposals: &[Proposal],
) -> Result<(usize, Option<String>)> {
    let mut passing = 0;
    let mut failing = members.len() + 1;
    let mut failure = None;
    while passing + 1 < failing {
        let count = if failure.is_some() {
            passing.midpoint(failing)
        } else {
            members.len()
        };
        if count > 1 {
            event::note(format_args!(
                "checking {} together",
                text::count(count, "task")
            ));
        }
        match check(run, script, &mut members[count - 1], &proposals[count - 1])? {
            None => passing = count,
            output => (failing, failure) = (count, output),
        }
    }
    Ok((passing, failure))
}

fn check(
    run: Context,
    script: &str,
    member: &mut Member,
    proposal: &Proposal,
) -> Result<Option<String>> {
    if member.verified.as_ref() == Some(&proposal.commit) {
        return Ok(None);
    }
    let job = &mut *member.job;
    if job.away.is_some() {
        return far::check(run, job, proposal);
    }
    // The worktree is set up and has its build caches. Its branch must not get the others' work.
    job.is_visiting = true;
    job.save(run.state_dir)?;
    let visited = member.worktree.visit(&run.config.dirs, &proposal.commit);
    let output = visited.and_then(|()| verify::check_to_land(run, job, script, &proposal.head));
    job.end_visit(run)?;
    output
}

/// Makes the commits again, each with the task store as it then is, and moves the branch. Returns false
/// if that has moved since the check.
fn land(
    run: Context,
    landing: &Landing,
    members: &mut [Member],
    checked: &[Proposal],
) -> Result<bool> {
    let landed = try_to_land(run, landing, members, checked);
    if !matches!(landed, Ok(true)) {
        for member in members {
            member.job.take_back_completion(run.project).or_log();
        }
    }
    landed
}

fn try_to_land(
    run: Context,
    landing: &Landing,
    members: &mut [Member],
    checked: &[Proposal],
) -> Result<bool> {
    let mut stack = Vec::<(Plan, String)>::new();
    let mut landers = Vec::new();
    for Member {
        job,
        worktree,
        conclusion,
        verified,
    } in members
    {
        let below = stack.last().map(|(_, commit)| commit.as_str());
        let plan = plan_on(run, below, worktree, job, conclusion)?;
        let proposal = plan.propose()?;
        if stack.is_empty() && proposal.head != checked[0].head {
            return Ok(false);
        }
        let mut lander = Lander {
            run,
            job,
            worktree,
            checkout: run.git(&worktree.repository),
            conclusion: conclusion.clone(),
            verified: verified.clone(),
        };
        stack.push((plan, lander.complete(&proposal)?));
        landers.push((lander, proposal.head));
    }
    let notes = landing.land_stack(&stack)?;
    for (((mut lander, from), (_, to)), notes) in landers.into_iter().zip(stack).zip(notes) {
        lander.note_commits(&from, &to)?;
        lander.job.tally.add_notes(notes);
        lander.job.stage = Stage::Retire {
            conclusion: lander.conclusion,
            landed_as: Some(to),
        };
        lander.job.save(run.state_dir)?;
    }
    Ok(true)
}

impl Job {
    /// Puts the worktree back on its branch, if it was used to check other work too.
    pub(in crate::job) fn end_visit(&mut self, run: Context) -> Result<()> {
        if let Some(worktree) = self
            .worktree()
            .filter(|it| self.is_visiting && it.is_linked())
        {
            worktree.end_visit(&run.config.dirs)?;
            self.is_visiting = false;
            self.save(run.state_dir)?;
        }
        Ok(())
    }
}
