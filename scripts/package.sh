#!/usr/bin/env bash
# Packs a release archive for this machine: the binary, man pages, completions, examples and the manual.
# Usage: scripts/package.sh [BINARY [FOLDER]]. Without BINARY it builds one. The archive goes to FOLDER, or target/dist.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
target=$(rustc --print host-tuple)
binary=${1:-}
if [[ -z $binary ]]; then
  cargo build --release --locked --manifest-path "$root/Cargo.toml" --target-dir "$root/target"
  binary=$root/target/release/spanknsave
  [[ $target != *windows* ]] || binary+=.exe
fi
mkdir -p "${2:-$root/target/dist}"
out=$(cd "${2:-$root/target/dist}" && pwd)

version=$("$binary" --version)
name=spanknsave-${version##* }-$target
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

mkdir -p "$stage/$name/completions"
cp -R "$binary" "$root"/*.md "$root"/{LICENSE,docs,config,schemas} "$stage/$name/"
"$binary" man --out "$stage/$name/man"
"$binary" completions bash >"$stage/$name/completions/spanknsave.bash"
"$binary" completions zsh >"$stage/$name/completions/_spanknsave"
"$binary" completions fish >"$stage/$name/completions/spanknsave.fish"
"$binary" completions powershell >"$stage/$name/completions/spanknsave.ps1"

cd "$stage"
if [[ $target == *windows* ]]; then
  archive=$name.zip
  7z a -bso0 "$archive" "$name"
else
  archive=$name.tar.gz
  tar -czf "$archive" "$name"
fi
openssl dgst -sha256 -r "$archive" >"$archive.sha256"
mv "$archive" "$archive.sha256" "$out/"
echo "$out/$archive"
