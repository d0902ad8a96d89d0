# shellcheck shell=bash
# Installs what builds and tests need, under the target directory and never system-wide. Source it from the root.

target=${CARGO_TARGET_DIR:-$PWD/target}
tools=$target/tools
mkdir -p "$tools/bin"

has() { command -v "$1" >/dev/null; }

has_wasm_target() { [ -d "$(rustc --print target-libdir --target wasm32-unknown-unknown)" ]; }

# conda_install NAME PACKAGE...
conda_install() {
    [ -e "$tools/$1/.complete" ] && return
    rm -rf "${tools:?}/$1"
    micromamba create --yes --quiet --root-prefix "$tools/mamba" --prefix "$tools/$1" --channel conda-forge "${@:2}"
    touch "$tools/$1/.complete"
}

# rustup_install TARGET...: sets rustup_bin. A rustup home of its own leaves the user's toolchains as they are.
rustup_install() {
    local version=1.100.1
    local -x RUSTUP_HOME=$tools/rustup
    rustup toolchain install $version --no-self-update --profile minimal --component clippy "${@/#/--target=}"
    rustup_bin=$(dirname "$(rustup which --toolchain $version cargo)")
}

# Sets wasm_path to a PATH whose cargo can build plugins.
need_wasm_toolchain() {
    wasm_path=$PATH
    has_wasm_target && return
    rustup_install wasm32-unknown-unknown
    wasm_path=$rustup_bin:$PATH
}

wasm_cargo() { PATH=$wasm_path cargo "$@" --target wasm32-unknown-unknown; }

# build_plugins_to_commit CARGO-ARGUMENT...: builds into $plugins_to_commit, with no path of this machine in the result.
# shellcheck disable=SC2034
plugins_to_commit=$target/bundled/wasm32-unknown-unknown/release
build_plugins_to_commit() {
    need_wasm_toolchain
    RUSTFLAGS="-Ctarget-feature=+simd128 --remap-path-prefix=$PWD=ctask --remap-path-prefix=$(echo "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*)=crates" \
        wasm_cargo build --locked --release --manifest-path plugins/Cargo.toml --target-dir "$target/bundled" "$@"
}

# install_once NAME COMMAND...: runs the command unless it has already succeeded with the same words.
install_once() {
    [ "$(cat "$tools/$1.installed" 2>/dev/null)" = "${*:2}" ] && return
    "${@:2}"
    echo "${*:2}" >"$tools/$1.installed"
}

need_agent_clients() {
    has npm || return 0
    install_once agents npm install --silent --prefix "$tools/agents" --ignore-scripts \
        @anthropic-ai/claude-code@2.1.361 @openai/codex@0.182.0 @google/gemini-cli@0.72.0 opencode-ai@1.19.6
    # Without install scripts, the claude and opencode in .bin are stubs.
    local platform modules=$tools/agents/node_modules
    platform=$(node -p 'process.platform + "-" + process.arch')
    mkdir -p "$tools/agents/bin"
    ln -sf "$modules/@anthropic-ai/claude-code-$platform/claude" "$modules/opencode-$platform/bin/opencode" \
        "$modules/.bin/codex" "$modules/.bin/gemini" "$tools/agents/bin/"
    ln -sf "$(node -p process.execPath)" "$tools/bin/node"
}

need_python_tools() {
    has python3 || return 0
    [ -x "$tools/py/bin/pip" ] || python3 -m venv "$tools/py"
    install_once py "$tools/py/bin/pip" install --quiet componentize-py==0.26.0 mcp==2.4.1 mypy==2.5.0 ruff==0.17.9 \
        openapi-schema-validator==0.9.0 graphql-core==3.3.2
    ln -sf "$tools/py/bin/componentize-py" "$tools/bin/"
    # The interpreter itself: a version manager's shim does not work in the tests' cleared environment.
    ln -sf "$(python3 -c 'import sys; print(sys.executable)')" "$tools/bin/python3"
}

need_jco() {
    has npm || return 0
    install_once jco npm install --silent --prefix "$tools/jco" --ignore-scripts @bytecodealliance/jco@1.43.0
    ln -sf "$tools/jco/node_modules/.bin/jco" "$tools/bin/"
}

need_powershell() {
    has pwsh && return
    has micromamba || return 0
    conda_install pwsh powershell
    printf '#!/bin/sh\nDOTNET_ROOT="%s/lib/dotnet" exec "%s/bin/pwsh" "$@"\n' "$tools/pwsh" "$tools/pwsh" >"$tools/bin/pwsh"
    chmod +x "$tools/bin/pwsh"
}

need_gitea() {
    has micromamba || return 0
    conda_install gitea gitea=1.25.5
    ln -sf "$tools/gitea/bin/gitea" "$tools/bin/"
}

# GitHub's descriptions of its API. Only one file of each package is kept, since one unpacks to 400 MB.
need_github_description() {
    has npm || return 0
    install_once github-rest unpack_from_npm @octokit/openapi@24.0.0 generated/api.github.com.json
    install_once github-graphql unpack_from_npm @octokit/graphql-schema@16.0.0 schema.graphql
}

# unpack_from_npm PACKAGE FILE
unpack_from_npm() {
    local archive
    archive=$tools/$(npm pack --silent --pack-destination "$tools" "$1")
    tar --extract --gzip --to-stdout --file "$archive" "package/$2" >"$tools/$(basename "$2")"
    rm "$archive"
}
