# Builds GCC with checking. $COMPONENTS lists modules of its top-level Makefile, and "$@" holds further options of configure.
components=${COMPONENTS:-gcc target-libgcc target-libstdc++-v3}
launcher=$(command -v ccache || true)
source=$PWD
cd "$BUILD"

# make would take a truncated object file, or the Makefile of a configure that failed halfway, for an up-to-date one.
[ ! -f unfinished ] || find . -newer unfinished \( -name '*.o' -o -name Makefile \) -delete
touch unfinished

[ -f Makefile ] || "$source/configure" --prefix="$PREFIX" --enable-checking=yes --enable-languages=c,c++ \
	--disable-bootstrap --disable-multilib --disable-nls --disable-lto --disable-plugin --disable-libcc1 \
	--disable-libstdcxx-pch --disable-werror --with-system-zlib \
	CC="$launcher gcc" CXX="$launcher g++" CFLAGS=-O1 CXXFLAGS=-O1 MAKEINFO=true "$@"
for component in $components; do
	make -s -j "$JOBS" MAKEINFO=true "all-$component"
	make -s MAKEINFO=true "install-strip-$component"
done
rm unfinished
