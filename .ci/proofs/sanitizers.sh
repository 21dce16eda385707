# Builds that watch themselves for memory errors, undefined behaviour and races.
# shellcheck shell=bash disable=SC2154  # .ci/prove sets the variables

# build_sanitized NAME SANITIZERS OPTION...
build_sanitized() {
  build "$1" -Ccmake.build-type=Debug -Cinstall.strip=false "${@:3}" \
    -Ccmake.define.CMAKE_CXX_FLAGS_DEBUG="-O1 -g1 -fsanitize=$2 -fno-sanitize-recover=all"
}

# calls NAME SYMBOL: the build must call SYMBOL, or a clean run of it would prove nothing.
calls() {
  [[ $(nm --dynamic "$work/$1"/svcca/_core*.so) == *"$2"* ]] || fail "$1 does not call $2"
}

check_asan() {
  build_sanitized asan address,undefined
  calls asan __asan_report_load8
  calls asan __ubsan_handle
  # Python never frees all its memory, so leaks are left to bench/leaks.py.
  export PYTHONPATH=$work/asan ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1
  LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)"
  export LD_PRELOAD
  shows "(available" "$python"
  tests "$python" "${core_tests[@]}" -m "not torch" --capture=sys
}

check_clang-tsan() {
  need clang libclang-rt-dev
  local options=(-Ccmake.define.CMAKE_CXX_COMPILER=clang++)
  # Clang has no OpenMP until libomp is installed.
  if echo '#include <omp.h>' | clang++ -fopenmp -fsyntax-only -xc++ - 2>/dev/null; then
    options+=(-Ccmake.define.CMAKE_DISABLE_FIND_PACKAGE_OpenMP=ON)
  fi
  build_sanitized tsan thread "${options[@]}"
  calls tsan __tsan_write8
  # glibc frees a detached thread's own variables after it has ended, by an order that TSan cannot see.
  echo race:_dl_deallocate_tls >"$work/tsan.supp"
  export PYTHONPATH=$work/tsan TSAN_OPTIONS=halt_on_error=1:suppressions=$work/tsan.supp
  export OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=4  # OpenBLAS's own threads are not instrumented
  # It needs fixed addresses. GCC's copy of the runtime is used: Clang 14's crashes if preloaded.
  local watched=(setarch --addr-no-randomize env
    LD_PRELOAD="$(g++ -print-file-name=libtsan.so)" "$python")
  shows "4 (std::thread)" "${watched[@]}"
  (cd "$src" && "${watched[@]}" -m pytest -q -p no:cacheprovider --capture=sys \
    tests/core/test_{alignment,matrix,measures,permutation,runtime}.py \
    -m "not torch" -k "not portable and not forked")  # it cannot follow threads across a fork
}
