# 64-bit Arm, under emulation. That shows its scores to be right, and says nothing of their speed.
# shellcheck shell=bash disable=SC2154  # .ci/prove sets the variables

# arm_env: prints the path of conda-forge's Python for Arm, with the dependencies' wheels for Arm.
arm_env() {
  local env version
  version=$(facts oldest)
  env=$(conda_env aarch64 --platform linux-aarch64 "python=$version")
  facts floors | sed 's/==/>=/' >"$env/requirements.txt"
  "$python" -m pip install --quiet --no-compile --no-warn-conflicts --only-binary :all: \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 --python-version "$version" \
    --target "$env/lib/python$version/site-packages" --requirement "$env/requirements.txt" >&2
  echo "$env"
}

# arm_build ENV: leaves the package, with a core for that Python, in $work/aarch64.
arm_build() {
  local folder=$src/build/aarch64
  cmake -S "$src" -B "$folder" -G Ninja -DCMAKE_BUILD_TYPE=Release -DSVCCA_WERROR=ON \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_STRIP= \
    -DPython_EXECUTABLE="$python" -DPython_INCLUDE_DIR="$1/include/python$(facts oldest)" \
    -Dpybind11_DIR="$("$python" -m pybind11 --cmakedir)" -DPYBIND11_USE_CROSSCOMPILING=ON \
    -DPYTHON_IS_DEBUG=OFF -DPYTHON_MODULE_DEBUG_POSTFIX= -DPYTHON_MODULE_EXTENSION=.so >/dev/null
  cmake --build "$folder" -- --quiet
  rm -rf "$work/aarch64"
  cp -r "$src/python" "$work/aarch64"
  cp "$folder/_core.so" "$work/aarch64/svcca"
}

# GCC fuses by itself, but Clang does not. With that off, only the intrinsics are left to count.
kernels_are_fused() {
  local count
  count=$(aarch64-linux-gnu-g++ -std=c++17 -O2 -ffp-contract=off -I"$src/cpp" -S -o - \
    "$src/cpp/kernels/portable.cpp" | grep -c 'fml[as]' || true)
  echo "$count fused multiply-adds in the kernels"
  ((count >= 500)) || fail "the kernels do not use NEON's fused multiply-adds"
}

check_aarch64() {
  need g++-aarch64-linux-gnu qemu-user
  local env script=$root/.ci/proofs/arm_scores.py
  kernels_are_fused
  env=$(arm_env)
  arm_build "$env"
  PYTHONPATH=$src/tests "$python" "$script" state "$work/truth.npz"
  export PYTHONPATH=$work/aarch64 OPENBLAS_NUM_THREADS=1
  local emulated=(qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu "$env/bin/python")
  shows "Linux aarch64" "${emulated[@]}"
  "${emulated[@]}" "$script" check "$work/truth.npz"
}
