# Builds LLVM with assertions. $COMPONENTS lists the programs, and "$@" holds further options of CMake.
components=${COMPONENTS:-llc opt clang llvm-as llvm-dis llvm-mc llvm-objdump llvm-readobj}
case " $components " in *" clang "*) projects=clang ;; *) projects= ;; esac
launcher=$(command -v ccache || true)

# With LLVM_APPEND_VC_REV, every commit would relink every program.
cmake -G Ninja -S llvm -B "$BUILD" -DCMAKE_BUILD_TYPE=Release -DLLVM_ENABLE_ASSERTIONS=ON \
	-DLLVM_ENABLE_PROJECTS="$projects" -DLLVM_APPEND_VC_REV=OFF -DLLVM_ENABLE_WARNINGS=OFF -DLLVM_ENABLE_BINDINGS=OFF \
	-DLLVM_INCLUDE_TESTS=OFF -DLLVM_INCLUDE_BENCHMARKS=OFF -DLLVM_INCLUDE_EXAMPLES=OFF -DLLVM_INCLUDE_DOCS=OFF \
	-DCMAKE_C_COMPILER_LAUNCHER="$launcher" -DCMAKE_CXX_COMPILER_LAUNCHER="$launcher" "$@"
ninja -C "$BUILD" -j "$JOBS" $components

# "ninja install" would build every other program too.
mkdir "$PREFIX/bin" "$PREFIX/lib"
for program in $components; do
	cp --reflink=auto "$BUILD/bin/$program" "$PREFIX/bin/"
done
if [ -n "$projects" ]; then
	ln -s clang "$PREFIX/bin/clang++"
	cp -R "$BUILD/lib/clang" "$PREFIX/lib/"
fi
find "$BUILD/lib" -maxdepth 1 -name '*.so*' -exec cp -P --reflink=auto -t "$PREFIX/lib" {} +
