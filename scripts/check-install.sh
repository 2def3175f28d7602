#!/usr/bin/env bash
# Installs the commit that is checked out in each way that a user can, outside the checkout and
# without cgo, and runs what was installed.
set -euo pipefail

module=github.com/trident-compiler/trident
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
clone="$work/my clones/trident"
git -c advice.detachedHead=false clone --quiet "$root" "$clone"
cd "$work"
export CGO_ENABLED=0 GOFLAGS='-trimpath -modcacherw' GOWORK=off

echo "== go install, from a git URL"
# Git is sent to the clone, and may use no network. A module cache of its own keeps this commit out
# of the user's, which still serves the dependencies.
GOPROXY=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY) GOMODCACHE=$work/modules GOBIN=$work/bin GOPRIVATE=$module \
	GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$clone.insteadOf" GIT_CONFIG_VALUE_0=https://$module \
	go install "$module/cmd/trident@$(git -C "$clone" rev-parse HEAD)"
bin/trident demo

echo "== the release archive"
"$clone/scripts/release.sh" archives "$(go env GOOS)/$(go env GOARCH)"
(cd archives && sha256sum --check SHA256SUMS && tar -xzf ./*.tar.gz)
archives/*/trident demo

echo "== a new module, with the README's example"
mkdir newcomer
cd newcomer
go mod init example.com/newcomer
cp "$clone/examples/quickstart/main.go" .
go mod edit -replace "$module=$clone"
go mod tidy
diff <(go run .) <(printf '[-1 1]\n[-2 -1 3]\n')
echo "all three work"
