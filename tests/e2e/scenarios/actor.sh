#!/usr/bin/env bash
# Plays the user or an agent in the current checkout:  actor WRITER ACTION...
#
# Every write carries a token with the writer's name in it. The files in ~/ledger say which tokens
# were written, which were destroyed by someone entitled to, and what the user removed.
writer=$1
ledger=~/ledger
# An action that is cut short would leave the ledger wrong.
trap '' TERM
echo $$ >>$ledger/actors

# write FILE: appends a new token to the file.
write() {
    local token=TOKEN-$writer-$$-$((++count)).
    mkdir -p "$(dirname "$1")" && echo "$token" >>"$1" && echo "$token" >>$ledger/written
}

new_name() { echo "src/$writer-$$-$count"; }
tokens() { grep -aoE 'TOKEN-[a-z0-9-]+\.' | sort -u; }
in_view() { { grep -rah --exclude-dir='.git*' TOKEN- .; git log -p --format= --first-parent; } | tokens; }
subjects() { git log --format=%s | sort -u; }

# Runs a command that may destroy work. The user may destroy anything. An agent may destroy its own
# work, and what the user wrote beside it while it ran, which nobody had the chance to save.
destroying() {
    local before subjects_before gone
    before=$(in_view)
    subjects_before=$(subjects)
    "$@"
    gone=$(comm -23 <(echo "$before") <(in_view))
    if [ "$(pwd -P)" = "$CHECKOUT" ]; then
        comm -23 <(echo "$subjects_before") <(subjects) >>$ledger/dropped
    fi
    # The sessions of one workspace are one writer, since each goes on with the last one's files.
    local own=$writer
    [ -n "$CTASK_WORKSPACE" ] && [ -z "$CTASK_RUN" ] && own='agent[0-9]'
    case $writer in
        agent*) grep -E "TOKEN-($own|beside${writer#agent})-" <<<"$gone" >>$ledger/destroyed ;;
        *)
            echo "$gone" >>$ledger/destroyed
            # What is dropped from another branch is still on main.
            [ "$(git branch --show-current)" != main ] || echo "$gone" >>$ledger/removed
            ;;
    esac
}

commit() {
    local file
    file=$(new_name)
    write "$file" && git add -- "$file" && git commit -qm "By $writer" -- "$file"
}

# Replaces the last commit with one that has other contents.
# shellcheck disable=SC2317 # It is called through "destroying".
amend() {
    git reset -q --keep HEAD~1 && commit
}

has_own_history() { [ "$(git log -1 --format=%s)" != Start ] && [ "$(git log -1 --format=%s)" != Layout ]; }

act() {
    case $1 in
        edit) write src/shared ;;
        create) write "$(new_name)" ;;
        stage) write src/staged && git add src/staged ;;
        commit) commit ;;
        commit-all) write "$(new_name)" && git add -A -- . ':!nested' && git commit -qm "All by $writer" ;;
        amend) has_own_history && destroying amend ;;
        drop) has_own_history && destroying git reset -q --keep HEAD~1 ;;
        reset) has_own_history && destroying git reset -q --hard HEAD~1 ;;
        revert) destroying git checkout -q -- . ;;
        clean) destroying git clean -fdq ;;
        stash) destroying git stash -q --include-untracked ;;
        switch) git switch -qc "side-$writer-$$" ;;
        detach) git switch -q --detach && commit ;;
        merge-main) git merge -q --no-edit main || git merge --abort ;;
        ignored) write "results/$writer-$$.ckpt" ;;
        included) write .env ;;
        nest) git init -q nested && write nested/file ;;
        plan) write ".tasks/plans/$writer.md" ;;
        sub-edit) write lib/README ;;
        sub-create) write "lib/$writer-$$" ;;
        sub-commit) [ -e lib/.git ] && (cd lib && commit) ;;
        # These two act once, however often the task is tried.
        kill) mkdir $ledger/killed && kill -9 "$PPID" && exit ;;
        user) mkdir $ledger/user-acted && (cd "$CHECKOUT" && env -u CTASK_RUN -u CTASK_SESSION sh ~/meanwhile) ;;
        # No job lands while the user acts, so that the ledger sees each change.
        release) touch $ledger/released ;;
        await) for _ in {1..500}; do [ -e $ledger/released ] || sleep 0.01; done ;;
    esac
}

for action in "${@:2}"; do
    echo "$writer: $action" >>$ledger/log
    act "$action" >>$ledger/log 2>&1
done
exit 0
