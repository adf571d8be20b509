#!/usr/bin/env bash
# Runs every test, in Rust and in Python. It needs only Rust and Python, and makes .venv.
source "$(dirname "$0")/environment.sh"
install_groups test

# Unoptimised code checks for overflow. It leaves out the library's long numerical tests.
cargo test --locked --workspace --exclude twostack-py -- \
    --skip accuracy:: --skip bits:: --skip fast_paths:: --skip states:: \
    --skip arrays::every_statistic --skip features::compute_extend --skip hopping::each_hop \
    --skip live::pushes --skip live::a_keyed_window_gives

# Optimised code can differ, so the library's tests run on it with each back end that the CPU has.
# Naming the Python module too gives the dependencies the same features, so one build serves both.
maturin develop --locked --release
python -c 'import twostack; print("The default back end is", twostack.backend())'
for backend in avx512 avx2 neon portable; do
    if TWOSTACK_BACKEND=$backend python -c 'import twostack; twostack.backend()' 2>/dev/null; then
        TWOSTACK_BACKEND=$backend cargo test --locked --release -p twostack -p twostack-py --test suite
    else
        echo "This CPU cannot run the $backend back end." >&2
    fi
done

python -m pytest "$@"
