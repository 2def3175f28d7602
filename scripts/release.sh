#!/usr/bin/env bash
# Builds the release archives of the commit that is checked out, and SHA256SUMS. Each holds the
# command, the manual, and the licences of the modules that are linked in. Tag the commit first, as
# in `git tag v1.0.0`: the tag names the archives, and engine files record it. It needs zip for Windows.
#
#   usage: scripts/release.sh FOLDER [OS/ARCH...]
set -euo pipefail

if (($# == 0)); then
	echo "usage: $0 FOLDER [OS/ARCH...]" >&2
	exit 2
fi
mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
(($#)) || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git -c advice.detachedHead=false clone --quiet "$(dirname "$0")/.." "$work/source" # so that nothing uncommitted is released
cd "$work/source"
version=$(git describe --tags --always)

archives=()
for platform; do
	export CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/}
	name=trident-$version-$GOOS-$GOARCH
	mkdir "$work/$name"
	go build -trimpath -buildvcs=true -ldflags='-s -w' -o "$work/$name/" ./cmd/trident
	cp -R README.md docs "$work/$name"
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/trident | sort -u |
		while read -r module folder; do
			printf '\n==== %s\n\n' "$module"
			find "$folder" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
		done >"$work/$name/THIRD_PARTY_LICENSES.txt"
	if [ "$GOOS" = windows ]; then
		archives+=("$name.zip")
		(cd "$work" && zip -qr - "$name") >"$out/$name.zip"
	else
		archives+=("$name.tar.gz")
		tar -czf "$out/$name.tar.gz" -C "$work" "$name"
	fi
done
cd "$out"
sha256sum "${archives[@]}" | tee SHA256SUMS
