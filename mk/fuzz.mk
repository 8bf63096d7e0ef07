# libFuzzer targets, which scripts/fuzz.sh builds and runs: make MODE=fuzz build/fuzz/tests/fuzz/fuzz_NAME
fuzz_FLAGS := $(asan_FLAGS) -fsanitize=fuzzer-no-link

$(call objects,tests/fuzz/fuzz_changes.c) print-compile-flags: PROJECT_CPPFLAGS += -Itests/unit

ifeq ($(MODE),fuzz)
CC := clang

$(BUILD)/tests/fuzz/%: $(BUILD)/obj/tests/fuzz/%.o $(ARCHIVES)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer $^ $(NODE_LIBS) $(TOOL_LIBS) -o $@
endif
