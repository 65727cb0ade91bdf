# C and C++: the examples, the tests of the ABI, installation and the archive.

C_OUT := $(BUILD)/c
C_DIST ?= dist
C_ARCHIVE := lanepool-$(VERSION)-$(shell uname -s | tr A-Z a-z)-$(shell uname -m)

C_COMMON := -D_GNU_SOURCE -Iinclude -pthread $(WARNINGS) -MMD -MP
C_COMPILE := $(CC) -std=gnu23 -g $(C_COMMON) $(CFLAGS)
CXX_COMPILE := $(CXX) -std=c++23 $(C_COMMON) $(CXXFLAGS)
C_LINK := -L$(RELEASE) -llanepool -Wl,-rpath,$(RELEASE) $(LDFLAGS)

C_EXAMPLES := $(patsubst examples-c/%.c,$(C_OUT)/%,$(wildcard examples-c/*.c))
C_TEST_OBJECTS := $(patsubst tests/c/%,$(C_OUT)/%.o,$(wildcard tests/c/*.c tests/c/*.cpp))

LINT += lint-c
HOST_TEST += test-c
SOAK += soak-c sanitize-c sanitize-threads valgrind-c
BENCH += $(addprefix bench-,$(filter $(or $(ROW),%),http cpp))
DIST += dist-c
INSTALL += install-c

.PHONY: demo examples-c packages-c lint-c test-c soak-c sanitize-c sanitize-threads valgrind-c \
	bench-http bench-cpp dist-c install-c

demo: $(C_OUT)/demo
	@$<

examples-c: $(C_EXAMPLES)

packages-c:
	@scripts/need-packages g++ pkg-config cmake curl valgrind shellcheck libboost-dev libjansson-dev \
		libmicrohttpd-dev python3-prometheus-client

lint-c: packages-c
	shellcheck packaging/*.sh tests/c/*.sh tests/c/bench/*.sh

# ONLY picks tests by a part of their names, as in `make test-c ONLY=serial/`.
test-c: $(C_OUT)/run_tests $(C_OUT)/unload $(C_OUT)/allocations $(C_EXAMPLES)
	$< $(ONLY)

soak-c: $(C_OUT)/run_tests
	$< --soak $(ONLY)

# These tests cap or replace what a memory checker needs for itself, or run none of its programs.
# To a leak checker, a forked child has lost what its parent's threads held.
C_UNCHECKABLE := -limits/ -kernel/ -install/ -do_not_allocate -fork

sanitize-c: C_SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
sanitize-c:
	$(MAKE) test-c C_OUT=$(BUILD)/c-sanitized CC="$(CC) $(C_SANITIZERS)" CXX="$(CXX) $(C_SANITIZERS)" \
		ONLY="$(ONLY) $(C_UNCHECKABLE)"

# The library and the standard library are instrumented too, so it takes Rust's copy of the sanitizer's runtime.
THREADS_OUT := $(BUILD)/c-threads
THREADS_TARGET := $(shell uname -m)-unknown-linux-gnu
sanitize-threads:
	rustup component add rust-src
	RUSTC_BOOTSTRAP=1 RUSTFLAGS='-Zsanitizer=thread -Zexternal-clangrt' $(CARGO) rustc -p lanepool --lib --release \
		--crate-type staticlib -Zbuild-std=std,panic_unwind --target $(THREADS_TARGET)
	rm -f $(THREADS_OUT)/run_tests
	$(MAKE) -o lib $(THREADS_OUT)/run_tests C_OUT=$(THREADS_OUT) CFLAGS=-fsanitize=thread \
		C_LINK="$(TARGET)/$(THREADS_TARGET)/release/liblanepool.a -Wl,--whole-archive \
		$$(rustc --print target-libdir)/librustc-*_rt.tsan.a -Wl,--no-whole-archive"
	TSAN_OPTIONS=report_thread_leaks=0:atexit_sleep_ms=0 \
		$(THREADS_OUT)/run_tests $(or $(ONLY),stress/ batches/ nested/ serial/ overload/ completion/ host_threads/)

# The last two need more speed than Valgrind has.
valgrind-c: $(C_OUT)/run_tests $(C_OUT)/unload
	tests/c/valgrind.sh $< $(ONLY) $(C_UNCHECKABLE) -examples/ -up_to_512 -wait_for_its_child

bench-http: $(C_OUT)/http_server
	@scripts/need-packages wrk
	@tests/c/bench/http.sh $<

bench-cpp: $(C_OUT)/overhead
	@$<

install-c: lib
	packaging/install.sh "$(RELEASE)" $(VERSION) "$(DESTDIR)$(PREFIX)"

dist-c: lib
	rm -rf $(C_OUT)/$(C_ARCHIVE)
	packaging/install.sh "$(RELEASE)" $(VERSION) $(C_OUT)/$(C_ARCHIVE)
	cp -R LICENSE examples-c $(C_OUT)/$(C_ARCHIVE)
	mkdir -p "$(C_DIST)"
	tar -czf "$(C_DIST)/$(C_ARCHIVE).tar.gz" --owner=0 --group=0 -C $(C_OUT) $(C_ARCHIVE)

$(C_OUT):
	@mkdir -p $@

$(C_OUT)/demo: C_LIBS := -lm
$(C_OUT)/http_server: C_LIBS := -lmicrohttpd
$(C_OUT)/http_server: | packages-c
$(C_EXAMPLES): $(C_OUT)/%: examples-c/%.c | lib $(C_OUT)
	$(C_COMPILE) -O2 $< $(C_LINK) $(C_LIBS) -o $@

$(C_OUT)/harness.c.o: C_DEFINES := -DSOURCE_DIR='"$(CURDIR)"' -DPROGRAMS_DIR='"$(C_OUT)"' -DLIBRARIES_DIR='"$(RELEASE)"'
$(C_OUT)/%.c.o: tests/c/%.c | packages-c $(C_OUT)
	$(C_COMPILE) $(C_DEFINES) -c $< -o $@

$(C_OUT)/%.cpp.o: tests/c/%.cpp | packages-c $(C_OUT)
	$(CXX_COMPILE) -c $< -o $@

$(C_OUT)/run_tests: $(C_TEST_OBJECTS) | lib
	$(CXX) -pthread $^ $(C_LINK) -ljansson -o $@

$(C_OUT)/unload: tests/c/programs/unload.c | $(C_OUT)
	$(C_COMPILE) $< -ldl -o $@

$(C_OUT)/allocations: tests/c/programs/allocations.cpp | lib packages-c $(C_OUT)
	$(CXX_COMPILE) $< $(C_LINK) -o $@

$(C_OUT)/overhead: tests/c/bench/overhead.cpp | lib packages-c $(C_OUT)
	@scripts/need-packages libtbb-dev
	$(CXX_COMPILE) -O2 $< $(C_LINK) -ltbb -o $@

-include $(wildcard $(C_OUT)/*.d)
