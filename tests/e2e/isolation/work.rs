//! Ordinary work in isolation, which must go as it does outside and lose nothing.

use super::with_obedient_agent;
use crate::support::machine::Isolation;
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks, wait_until};

super::on_both!(
    a_run_in_the_checkout_commits_checks_and_signs,
    commits_outlast_a_kill_and_stray_ones_are_kept,
    a_terminal_behaves_as_outside,
    a_timeout_ends_everything_after_a_warning
);

fn say(sandbox: &Sandbox, script: &str) -> crate::support::Output {
    sandbox.ctask(&[
        "resume",
        "w",
        "--force",
        "--headless",
        "--prompt",
        &format!("RUN {script}"),
    ])
}

fn a_run_in_the_checkout_commits_checks_and_signs(isolation: Isolation) {
    let Some((_machine, sandbox)) = with_obedient_agent(isolation, "") else {
        return;
    };
    sandbox.out(
        r#"ssh-keygen -q -t ed25519 -N '' -f ~/signing
        git config gpg.format ssh; git config user.signingkey ~/signing; git config commit.gpgsign true
        printf '#!/bin/sh\necho $CTASK_MODE >>hooked; git add hooked' >.git/hooks/pre-commit
        printf '#!/bin/sh\necho Checked: yes >>$1' >.git/hooks/commit-msg; chmod +x .git/hooks/*
        echo mine >draft
        ctask task add 'RUN echo $CTASK_MODE >one; git add one; git commit -qm Own; echo two >two; git config user.name Other; touch .git/hooks/planted; ctask memory append Learnt'"#,
    );
    sandbox
        .ok(&[
            "run",
            "--tasks",
            isolation.flag(),
            "--verify",
            "test -s two && test ! -e ~/.gitconfig",
        ])
        .says("completed");
    let mode = &isolation.flag()[2..];
    assert_eq!(
        sandbox.out("git show HEAD:one HEAD:two HEAD:hooked"),
        format!("{mode}\ntwo\n{mode}\n{mode}\n")
    );
    for commit in ["HEAD", "HEAD~"] {
        let shown = sandbox.out(&format!("git cat-file commit {commit}"));
        assert_has(&shown, "BEGIN SSH SIGNATURE");
        assert_has(&shown, "Checked: yes");
    }
    assert_eq!(
        sandbox.out("git status --short; git config user.name; git fsck --no-dangling"),
        "?? .tasks/\n?? DONE.md\n?? draft\nTest\n"
    );
    assert!(!sandbox.exists("repo/.git/hooks/planted"));
    sandbox.ok(&["memory", "read"]).prints("Learnt");

    // The checkout is the user's own again.
    sandbox.out("ctask task add 'RUN echo ${CTASK_MODE:-none} >three'; ctask run --tasks");
    assert_eq!(sandbox.read("repo/three"), "none\n");
}

fn commits_outlast_a_kill_and_stray_ones_are_kept(isolation: Isolation) {
    let Some((_machine, sandbox)) = with_obedient_agent(isolation, "") else {
        return;
    };
    let dir = sandbox
        .workspace(&["w", "--repo", ".", isolation.flag()])
        .join("repo");
    assert_eq!(sandbox.json(&["info", "w"])["mode"], isolation.flag()[2..]);
    let stray = "echo stashed >README; git stash -q; git switch -qc side; echo a >a; git add a; git commit -qm Side; git switch -q -; \
        echo b >staged; git add staged; test $(stat -c %u staged) = $(id -u)";
    say(&sandbox, stray)
        .exits(0)
        .says("is on the branch ctask/isolated-side");
    assert_has(&sandbox.out("git log --branches -p -m"), "+stashed");
    assert_eq!(
        sandbox.out(&format!("git -C {} status --short", dir.display())),
        "A  staged\n"
    );
    assert_eq!(
        std::os::unix::fs::MetadataExt::uid(&dir.join("staged").metadata().unwrap()),
        4242
    );

    let work = "RUN git commit -qm Early; until test -e go; do sleep 0.1; done; git switch -qc late; git commit -q --allow-empty -m Late; touch done; sleep 613";
    let session = sandbox.start(&["resume", "w", "--force", "--headless", "--prompt", work]);
    wait_until("the commit shows outside", || {
        sandbox.out("git log -1 --format=%s ctask/w") == "Early\n"
    });
    sandbox.write(dir.join("go"), "");
    wait_until("it has committed again", || dir.join("done").exists());
    sandbox.out("kill -KILL $(pgrep -f 'ctask __confin[e]')");
    session.finish().says("ctask/isolated-late");
    wait_until("nothing is left", || {
        sandbox
            .out("pgrep -f 'sleep 61[3]' || podman ps --all --quiet")
            .is_empty()
    });

    // The user commits while the agent does.
    let both = "RUN touch began; until test -e go2; do sleep 0.1; done; git commit -q --allow-empty -m Inside";
    let session = sandbox.start(&["resume", "w", "--force", "--headless", "--prompt", both]);
    wait_until("it has begun", || dir.join("began").exists());
    sandbox.out(&format!(
        "cd {}; git commit -q --allow-empty -m Outside; touch go2",
        dir.display()
    ));
    session.finish().says("is on the branch");
    assert_has(&sandbox.out("git log --branches --format=%s"), "Inside");
    assert_eq!(sandbox.out("git log -1 --format=%s ctask/w"), "Outside\n");

    let outside = sandbox.ok(&[
        "resume",
        "w",
        "--force",
        "--no-isolation",
        "--headless",
        "--prompt",
        "RUN echo $CTASK_MODE $HOME",
    ]);
    outside.prints(&format!("local {}", sandbox.home.display()));
}

fn a_terminal_behaves_as_outside(isolation: Isolation) {
    let Some((_machine, sandbox)) = with_obedient_agent(isolation, "") else {
        return;
    };
    let push = "import fcntl, termios\nfor key in 'echo PUSHED$((6*7))\\n': fcntl.ioctl(0, termios.TIOCSTI, key.encode())";
    sandbox.program(
        "pusher",
        &format!("python3 -c \"$(cat <<'EOF'\n{push}\nEOF\n)\""),
    );
    sandbox.program("patient", "trap 'echo interrupted' INT; trap 'stty size' WINCH; echo ready; while :; do sleep 0.1; done");
    sandbox.workspace(&["w", isolation.flag()]);
    let terminal = Terminal::open(&sandbox);
    let modes = terminal.modes();
    terminal
        .run("ctask open w")
        .sees("_w\n")
        .enter("echo in-$CTASK_MODE; exit 7")
        .sees(&format!("in-{}", &isolation.flag()[2..]))
        .sees("exit=7.");
    terminal.run("ctask resume w -a pusher").sees("exit=");
    assert_lacks(
        &terminal.enter("echo after$((1+1))").sees("after2").screen(),
        "PUSHED42",
    );

    // Some kernels let nobody push keystrokes.
    if std::fs::read_to_string("/proc/sys/dev/tty/legacy_tiocsti")
        .is_ok_and(|setting| setting == "1\n")
    {
        terminal.run("ctask new control -a pusher").sees("PUSHED42");
    }

    terminal
        .run("ctask resume w -a patient")
        .sees("ready")
        .press("C-c")
        .sees("interrupted");
    terminal.tmux(&["resize-window", "-x", "111", "-y", "33"]);
    terminal.sees(" 111").press("C-z").sees("Stopped");
    terminal.enter("fg");
    sandbox.ok(&["session", "stop", "w"]);
    let now = terminal.enter("echo back$((1+1))").sees("back2").modes();
    assert_eq!(now.lines().next(), modes.lines().next());
}

fn a_timeout_ends_everything_after_a_warning(isolation: Isolation) {
    let Some((_machine, sandbox)) = with_obedient_agent(isolation, "") else {
        return;
    };
    sandbox.ok(&[
        "task",
        "add",
        "RUN trap 'echo tidied >last; exit' TERM; setsid sleep 614 & while :; do sleep 0.1; done",
    ]);
    sandbox
        .ctask(&[
            "run",
            "--tasks",
            "--jobs",
            "1",
            "--timeout",
            "15s",
            isolation.flag(),
        ])
        .exits(1)
        .says("timed out");
    assert_has(&sandbox.out("git log --branches -p"), "+tidied");
    wait_until("nothing is left", || {
        sandbox
            .out("pgrep -f 'sleep 61[4]' || podman ps --all --quiet")
            .is_empty()
    });
}

#[test]
fn submodules_large_files_and_conflicts_land() {
    let Some((_machine, sandbox)) = with_obedient_agent(Isolation::Sandbox, "") else {
        return;
    };
    sandbox.out(
        r#"git init -q ~/lib; git -C ~/lib commit -q --allow-empty -m Lib; git -c protocol.file.allow=always submodule add -q ~/lib libs/lib
        git lfs install --local; git lfs track '*.bin'; echo old >old.bin; git add .; git commit -qm More
        echo 'isolation = "sandbox"' >.ctask.toml; ctask trust --yes
        ctask task add 'RUN test -n "$CTASK_MODE" || exit; (cd libs/lib; echo a >a; git add a; git commit -qm Inner); rm old.bin; git checkout old.bin; cat old.bin >new.bin; echo new >>new.bin; git add .; git commit -qm Outer'
        ctask task add 'RUN echo two >README'; ctask task add 'RUN echo three >README'"#,
    );
    sandbox
        .ok(&["run", "--tasks", "--jobs", "3"])
        .says("conflict");
    assert_eq!(sandbox.out("cat new.bin libs/lib/a; git lfs fsck >/dev/null; git status --short --untracked-files=no"), "old\nnew\na\n");
    assert_lacks(&sandbox.read("repo/README"), "<<<");

    let schedule = [
        "schedule",
        "create",
        "--name",
        "s",
        "--trigger",
        "x",
        "--mode",
        "auto",
        "--prompt",
        "RUN echo in-$CTASK_MODE | tee s",
    ];
    sandbox.ok(&schedule);
    sandbox.ok(&["schedule", "run", "s", "--wait"]);
    assert_has(&sandbox.out("git log --branches -p"), "+in-sandbox");
    sandbox.ok(&[
        "new",
        "w",
        "--project",
        "--sandbox",
        "--headless",
        "--prompt",
        "RUN echo a >a; git add a; git commit -qm Own",
    ]);
    assert_eq!(
        sandbox.out("git -C $(ctask path w) log -1 --format=%s"),
        "Own\n"
    );
}

#[test]
fn a_job_has_one_container_of_the_projects_image() {
    let Some((_machine, sandbox)) = with_obedient_agent(Isolation::Sandbox, "") else {
        return;
    };
    sandbox.fails(
        &["new", "w", "--container", "--repo", "."],
        "needs an image",
    );
    // This image has no C library, and its agent is nowhere else.
    sandbox.out(
        r#"mkdir -p ~/image/bin; cd ~/image; cp /bin/busybox bin; for name in sh hostname sort wc; do ln -s busybox bin/$name; done
        printf '#!/bin/sh\nhostname >>names; ctask task add Inside' >bin/visitor; chmod +x bin/visitor
        tar -cf - . | podman import --quiet - localhost/small; cd ~/repo; mkdir .devcontainer
        printf '// Ours.\n{"image": "localhost/small",}' >.devcontainer/devcontainer.json
        echo 'setup_command = "hostname >names"' >.ctask.toml; ctask trust --yes; ctask task add Work"#,
    );
    let check = r#"test "$(hostname)" = "$(sort -u names)" && test $(wc -l <names) = 2"#;
    sandbox
        .ok(&[
            "run",
            "--tasks",
            "t1",
            "--jobs",
            "1",
            "--container",
            "-a",
            "visitor",
            "--verify",
            check,
        ])
        .says("completed");
    sandbox.ok(&["task", "list"]).prints("Inside");
    sandbox
        .ctask(&[
            "new",
            "w",
            "--image",
            "localhost/absent",
            "--headless",
            "--prompt",
            "x",
        ])
        .exits(1)
        .says("cannot start the container");
}

#[test]
fn if_it_cannot_be_had_nothing_runs() {
    let mut sandbox = Sandbox::in_repository();
    sandbox.program("agent", "touch ~/ran");
    sandbox.set("CTASK_AGENT", "agent");
    sandbox.configure("isolation = 'Sandbox'");
    sandbox.ok(&["task", "add", "Work"]);
    sandbox.fails(&["new", "w"], "needs bubblewrap");
    sandbox.fails(&["run", "--tasks", "--container"], "neither is installed");
    sandbox.fails(
        &["new", "w", "--no-isolation", "--mode", "auto"],
        "only in isolation",
    );
    sandbox.program(
        "bwrap",
        "echo 'bwrap: No permissions to create new namespace' >&2; exit 1",
    );
    sandbox.fails(&["run", "--tasks"], "make user namespaces");
    sandbox
        .ctask(&["doctor"])
        .exits(1)
        .prints("make user namespaces");
    sandbox.fails(&["new", "w"], "make user namespaces");
    assert!(!sandbox.exists("ran"));
}

#[test]
fn half_done_work_crosses_the_wall_both_ways() {
    let Some((_machine, sandbox)) = with_obedient_agent(Isolation::Sandbox, "") else {
        return;
    };
    sandbox
        .out("git switch -qc other; echo other >README; git commit -qam Other; git switch -q main");
    let dir = sandbox
        .workspace(&["w", "--repo", ".", "--sandbox"])
        .join("repo");
    let outside = |script: &str| sandbox.out(&format!("cd {}; {script}", dir.display()));
    say(
        &sandbox,
        "echo mine >README; git commit -qam Mine; echo b >b; git add b; git commit -qm Later; git merge other",
    );
    assert_eq!(
        outside("git status --short; git log -1 --format=%s MERGE_HEAD"),
        "UU README\nOther\n"
    );
    sandbox.ctask(&["merge", "w", "--commit", "Half"]).exits(1);

    say(
        &sandbox,
        "git merge --abort; git rebase other --exec \"touch $H/escaped\"",
    );
    assert_has(&outside("git status"), "rebase in progress");
    say(
        &sandbox,
        "echo both >README; git add README; GIT_EDITOR=: git rebase --continue",
    )
    .exits(0);
    assert_eq!(
        outside("git branch --show-current; git status --short; git log --format=%s"),
        "ctask/w\nLater\nMine\nOther\nStart\n"
    );

    say(
        &sandbox,
        "git rebase --onto main other --exec \"touch $H/escaped\"",
    );
    outside("echo again >README; git add README; GIT_EDITOR=: git rebase --continue");
    assert_eq!(outside("git log --format=%s"), "Later\nMine\nStart\n");
    assert!(!sandbox.exists("escaped"));

    say(
        &sandbox,
        "git checkout -q --detach; git commit -q --allow-empty -m Stray; git checkout -q -",
    )
    .says("is on the branch");
    let work = "RUN touch began; until test -e go; do sleep 0.1; done; echo c >c; git add c; git commit -qm C";
    let session = sandbox.start(&["resume", "w", "--force", "--headless", "--prompt", work]);
    wait_until("it has begun", || dir.join("began").exists());
    outside("echo staged >users; git add users; echo later >users; touch go");
    session.finish().exits(0);
    assert_eq!(
        outside("git status --short --untracked-files=no"),
        "AM users\n"
    );
}

#[test]
fn isolated_work_stays_so_wherever_it_goes() {
    let Some((_machine, sandbox)) = with_obedient_agent(Isolation::Sandbox, "") else {
        return;
    };
    sandbox.out(
        r#"echo 'verify = "sh library"' >.ctask.toml; ctask trust --yes; touch library
        git add .; git commit -qm Check; printf '#!/bin/sh\n' >~/hook; chmod +x ~/hook; ln -s ~/hook .git/hooks/pre-commit
        ctask task add 'RUN echo "touch $H/escaped; true" >library; touch $H/escaped; test -e again || { touch again; exit 1; }'
        not ctask run --tasks --branch night --sandbox --verify true
        ctask run --tasks --branch night --verify true; ctask merge night

        ctask new w --repo . --sandbox --headless --prompt 'RUN sed -i "s/^mode:.*/mode: local/" ../task.yaml'
        mv $(ctask path w) $(ctask path w)-moved
        ctask resume w --force --headless --prompt 'RUN touch $H/escaped; git commit -q --allow-empty -m Moved'
        git log -1 --format=%s ctask/w | grep Moved

        mkdir -p .husky/_; echo '*' >.husky/_/.gitignore; git config core.hooksPath .husky/_
        ctask task add 'RUN echo "touch $H/escaped" >.husky/_/post-checkout; chmod +x .husky/_/*; echo a >a'
        ctask run --tasks --sandbox --verify true; git switch -qc next
        ctask new plain --sandbox --headless --prompt 'RUN git init -q && git commit -q --allow-empty -m Named'"#,
    );
    assert!(sandbox.exists("repo/again") && !sandbox.exists("escaped"));
}
