prefix ?= /usr/local
bindir ?= $(prefix)/bin
libdir ?= $(prefix)/lib
datadir ?= $(prefix)/share

# `make setup` may have just installed Rust there.
export PATH := $(PATH):$(HOME)/.cargo/bin
export SLURM_RELEASE = $(shell packaging/slurm-release 2>/dev/null)

built := $(or $(CARGO_TARGET_DIR),target)/release
python := $(dir $(built))python
plugin := $(libdir)/slurm/spank_topo_order.so
recorder := $(libdir)/slurm/libtopo_order_record.so

# With DATA=DIR, the tests that read public data run too.
test_options := $(if $(DATA),--include-ignored)
export TOPO_ORDER_TEST_DATA := $(abspath $(DATA))

.PHONY: all install uninstall deb rpm setup demo shell test test-releases test-manual test-install test-frameworks test-large lint bench fuzz clean

all:
	cargo build --release --locked

# Does not call cargo if the build is fresh, so that it works under sudo.
$(built)/libtopo_order.so: Cargo.toml Cargo.lock build.rs $(shell find src crates -type f)
	$(MAKE) all
	touch $@

install: $(built)/libtopo_order.so
	install -D -m 755 $(built)/topo-order "$(DESTDIR)$(bindir)/topo-order"
	install -D -m 644 $(built)/libtopo_order_record.so "$(DESTDIR)$(recorder).new"
	install -D -m 644 $< "$(DESTDIR)$(plugin).new"
	mv "$(DESTDIR)$(recorder).new" "$(DESTDIR)$(recorder)"
	mv "$(DESTDIR)$(plugin).new" "$(DESTDIR)$(plugin)"
	packaging/install-docs $(built)/topo-order "$(DESTDIR)$(datadir)" "$(plugin)"

uninstall:
	rm -f "$(DESTDIR)$(bindir)/topo-order" "$(DESTDIR)$(plugin)" "$(DESTDIR)$(recorder)"
	cd "$(DESTDIR)$(datadir)" && rm -rf doc/topo-order man/man1/topo-order*.1 man/man8/spank_topo_order.8 \
	    bash-completion/completions/topo-order zsh/site-functions/_topo-order fish/vendor_completions.d/topo-order.fish

deb rpm: all
	packaging/$@ $(dir $(built))packages

setup:
	rig/setup build cluster recording

demo shell: setup
	cargo build --release --locked
	rig/demo $(built) $@

# The emulated machine needs a whole CPU, or its timeouts expire. So only downloads run beside it, at low priority.
test:
	rig/setup
	rig/as-root rig/launchers
	rm -f target/manual-lines.log
	rig/cargo-test --test vm --no-run
	nice -n 19 rig/as-root sh -ec 'rig/slurm-root trixie; rig/slurm-root sid; rig/training-root' >target/roots.log 2>&1 & \
	    rig/cargo-test --test vm -- $(test_options); status=$$?; \
	    wait $$! || { status=1; cat target/roots.log; }; \
	    rig/cargo-test --no-fail-fast -- $(test_options) && exit $$status

# Slurm 22.05, 24.11 and 26.05. ONLY='ordering:: mpi::' picks tests.
SUITES ?= bookworm trixie sid
test-releases:
	rig/setup
	rig/as-root rig/launchers
	for suite in $(SUITES); do rig/test-release $$suite $(test_options) $(ONLY) || exit; done

# After `test` and `test-releases`, which between them run each of the manual's commands.
test-manual:
	rig/cargo-test --test manual

test-install:
	rig/setup
	rig/test-install

# torchrun, DeepSpeed and MUSCLE3. It needs micromamba and 8 GB, and is not part of CI.
test-frameworks:
	rig/setup
	rig/as-root rig/frameworks
	rig/as-root rig/frameworks oldest
	rig/cargo-test --test frameworks -- --test-threads=1

# It takes minutes of all CPUs, and is not part of CI.
test-large:
	rig/setup
	rig/cargo-test --test large -- --test-threads=1

lint:
	rig/setup build lint
	cargo fmt --check --all
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --manifest-path fuzz/Cargo.toml --target-dir $(dir $(built)) -- -D warnings
	git grep -lE '^(#!/bin/(ba)?sh|# shellcheck)' -- ':!*.md' ':!*.rs' ':!tests/data' | xargs shellcheck --external-sources
	/usr/bin/python3 -m venv $(python)
	$(python)/bin/pip install --quiet ruff mypy
	$(python)/bin/ruff check --no-cache $$(git ls-files '*.py')
	$(python)/bin/mypy --strict --cache-dir $(python)/cache benches crates/core/src/torchrun

bench:
	rig/setup
	cargo build --release --locked --lib --bins --examples
	benches/all $(built) $(ONLY)

fuzz:
	fuzz/run

clean:
	cargo clean
