# shellcheck shell=bash disable=SC2154 # common.sh and targets.sh set the variables
# Sourced after scripts/lib/targets.sh: making the playground's static files.

web=$root/examples/web

install_web_packages() {
  mkdir -p "$1"
  cp "$web/package.json" "$web/package-lock.json" "$1"
  quietly npm ci --prefix "$1" --ignore-scripts --no-audit --no-fund
}

# make_site NAME: builds the host in $builds/NAME, which is configured for WebAssembly, and puts the page in the folder
# $site. Exports NODE_PATH, where the packages from npm are.
make_site() {
  local lock installed host=$builds/$1/examples/web
  need npm
  lock=$(cksum <"$web/package-lock.json")
  installed=$(cached "npm-${lock%% *}" install_web_packages)
  export NODE_PATH=$installed/node_modules
  build "$1" playground

  site=$builds/$1/site
  mkdir -p "$site"
  cp "$web/page/index.html" "$host/host.wasm" "$site"
  "$NODE_PATH/.bin/esbuild" "$web"/{page/main.js,page/style.css,worker/worker.js} --bundle --minify --format=esm \
    --loader:.lua=text '--entry-names=[name]' "--alias:host=$host/host.mjs" "--outdir=$site" --log-level=warning
}
