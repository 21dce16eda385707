# Other processors and systems, as far as this machine can stand in for them.
# shellcheck shell=bash disable=SC2154  # .ci/prove sets the variables

check_avx512() {
  need libsimde-dev
  build avx512 -Ccmake.define.SVCCA_EMULATE_AVX512=ON
  export PYTHONPATH=$work/avx512
  shows "avx512 (available" "$python"
  tests "$python" "${core_tests[@]}" -k "not torch and not avx2 and not portable"
}

# MSVC has neither GCC's vector types nor its inline assembly, so the kernels have branches for it.
check_no-gnu() {
  need clang
  # The system's own headers cannot do without the macro, so they come first.
  grep -rhoE '^#include <[a-z_]+>' "$src/cpp/kernels" >"$work/no-gnu.hpp"
  printf '#include <immintrin.h>\n#include <math.h>\n#undef __GNUC__\n' >>"$work/no-gnu.hpp"
  cat >"$work/no-gnu-c++" <<-END
	#!/bin/sh
	case "\$*" in
	  *-c*kernels/avx*.cpp | *-c*kernels/portable.cpp) exec clang++ -include "$work/no-gnu.hpp" "\$@" ;;
	  *) exec ccache g++ "\$@" ;;
	esac
	END
  chmod +x "$work/no-gnu-c++"
  CMAKE_CXX_COMPILER_LAUNCHER='' build no-gnu -Ccmake.define.CMAKE_CXX_COMPILER="$work/no-gnu-c++"
  readelf --string-dump .comment "$work"/no-gnu/svcca/_core*.so | grep clang
  export PYTHONPATH=$work/no-gnu
  shows portable "$python"
  tests "$python" tests/core/test_{contract,matrix,measures}.py -k "not torch"
}

check_no-avx() {
  need qemu-user
  ensure_wheel
  rm -rf "$work/no-avx"
  "$python" -m zipfile --extract "$work"/wheelhouse/*.whl "$work/no-avx"
  export PYTHONPATH=$work/no-avx OPENBLAS_CORETYPE=Nehalem
  local emulated=(qemu-x86_64 -cpu Nehalem "$python")
  shows "(available: portable)" "${emulated[@]}"
  # Emulated arithmetic is very slow, so these are the few tests that reach every kernel.
  (cd "$src" && "${emulated[@]}" -m pytest -q -p no:cacheprovider tests/core/test_matrix.py \
    -k "symmetric or thread_count or rectangular")
}

# foreign_python NAME PLATFORM: prints the path of conda-forge's Python for another platform.
foreign_python() { conda_env "$1" --platform "$2" "python=$(facts oldest)"; }

# foreign_packages FOLDER TAGS PACKAGE...: installs PyPI's wheels with those platform tags.
foreign_packages() {
  local tag platforms=()
  for tag in $2; do platforms+=(--platform "$tag"); done
  "$python" -m pip install --quiet --no-compile --no-warn-conflicts --target "$1" \
    "${platforms[@]}" --python-version "$(facts oldest)" --only-binary :all: \
    numpy scipy scikit-learn threadpoolctl tqdm charset-normalizer psutil pandas hypothesis pytest "${@:3}"
}

# cross_build NAME SUFFIX OPTION...: leaves the package, with a core named _core.SUFFIX, in $work/NAME.
cross_build() {
  rm -rf "${work:?}/$1" "$src/build/$1" && cp -r "$src/python" "$work/$1"
  cmake -S "$src" -B "$src/build/$1" -G Ninja -DCMAKE_BUILD_TYPE=Release -DSVCCA_WERROR=ON \
    -DPython_EXECUTABLE="$python" -Dpybind11_DIR="$("$python" -m pybind11 --cmakedir)" \
    -DPYBIND11_USE_CROSSCOMPILING=ON -DPYTHON_IS_DEBUG=OFF -DPYTHON_MODULE_DEBUG_POSTFIX= \
    -DPYTHON_MODULE_EXTENSION=".$2" -DCMAKE_STRIP= "${@:3}" >/dev/null
  cmake --build "$src/build/$1" -- --quiet
  cp "$src/build/$1/_core.$2" "$work/$1/svcca"
}

# zig_for TARGET: prints the path of a Clang for that target. Zig brings each system's headers.
zig_for() {
  [[ -d $work/zig ]] || "$python" -m pip install --quiet --target "$work/zig" "ziglang==0.15.*" >&2
  local flags="-target $1 -g0"
  [[ $1 == x86_64-* ]] && flags+=" -mevex512"  # unlike Clang, Zig leaves it off under -mavx512f
  cat >"$work/c++-$1" <<-END
	#!/bin/bash
	exec "$work/zig/ziglang/zig" c++ $flags "\${@/#-bundle/-shared}"  # its linker makes no bundles
	END
  chmod +x "$work/c++-$1" && echo "$work/c++-$1"
}

check_aarch64() {
  need g++-aarch64-linux-gnu qemu-user
  local env version
  env=$(foreign_python aarch64 linux-aarch64) version=$(facts oldest)
  foreign_packages "$env/lib/python$version/site-packages" \
    "manylinux_2_28_aarch64 manylinux2014_aarch64"
  cross_build aarch64 so -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
    -DPython_INCLUDE_DIR="$env/include/python$version"
  export PYTHONPATH=$work/aarch64 OPENBLAS_NUM_THREADS=1
  local emulated=(qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu "$env/bin/python")
  shows "Linux aarch64" "${emulated[@]}"
  (cd "$src" && "${emulated[@]}" -m pytest -q -p no:cacheprovider tests/compat/test_recorded.py \
    tests/core/test_{alignment,inputs,matrix,measures,subspace}.py -k "not torch")
}

check_macos() {
  need file
  local env arch
  local -A conda_names=([aarch64]=osx-arm64 [x86_64]=osx-64)
  for arch in "${!conda_names[@]}"; do
    env=$(foreign_python macos "${conda_names[$arch]}")
    cross_build "macos-$arch" so -DCMAKE_SYSTEM_NAME=Darwin \
      -DCMAKE_CXX_COMPILER="$(zig_for "$arch-macos.11.0")" \
      -DPython_INCLUDE_DIR="$env/include/python$(facts oldest)"
    file "$work/macos-$arch/svcca/_core.so" | grep "Mach-O 64-bit"
  done
}

check_windows() {
  need wine wine64
  local env
  env=$(foreign_python windows win-64)
  foreign_packages "$env/Lib/site-packages" win_amd64 colorama matplotlib tzdata
  cross_build windows pyd -DCMAKE_SYSTEM_NAME=Windows -DSVCCA_OPENMP=OFF \
    -DCMAKE_CXX_COMPILER="$(zig_for x86_64-windows-gnu)" -DPython_INCLUDE_DIR="$env/include" \
    -DPython_LIBRARY="$(echo "$env"/libs/python3?*.lib)"
  export WINEPREFIX=$work/wine WINEDEBUG=-all WINEDLLOVERRIDES=mscoree,mshtml=
  wine winecfg -v win10
  # NumPy needs functions that Wine's own C runtime lacks, so Microsoft's is used.
  export WINEDLLOVERRIDES=ucrtbase=n PYTHONPATH=Z:$work/windows
  windows_python() { wine "$env/python.exe" "$@" </dev/null 2>&1 | cat; }  # it cannot write to a file
  shows "Windows AMD64" windows_python
  windows_python -m svcca demo -o "$env/demo" >/dev/null
  [[ -s $env/demo/map.png ]] || fail "the demo drew no map"
  (cd "$src" && windows_python -m pytest -q -p no:cacheprovider -k "not torch" "${core_tests[@]}" \
    tests/{scale,stored,study} --ignore=tests/{scale/test_cluster,study/test_report}.py)
}
