# make test-programs   builds the C tests, and the programs that the system tests start
# make check           runs the C tests; scripts/test.sh runs the system tests as well
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
SYSTEM_TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/system/programs/*.c))
SIMULATION := $(BUILD)/tests/simulation/simulate
SIMULATION_OBJECTS := $(call objects,$(call sources,tests/simulation))
LOADS := $(BUILD)/command_load $(BUILD)/cache_load
CHECKS := $(addsuffix .run,$(SIMULATION) $(UNIT_TESTS))

# These start no thread, so TSan would spend its time on them and find nothing.
SLOW_ON_ONE_THREAD := compare_results field_pack field_slices fields layout list ordered_index partition rank_tree \
                      stream upgrade
NOT_FOR_TSAN := $(SIMULATION) $(addprefix $(BUILD)/tests/unit/test_,$(SLOW_ON_ONE_THREAD))
CHECKED_PROGRAMS := $(filter-out $(if $(filter tsan,$(MODE)),$(NOT_FOR_TSAN)),$(SIMULATION) $(UNIT_TESTS))

.PHONY: test-programs check $(CHECKS)
test-programs: $(CHECKED_PROGRAMS) $(SYSTEM_TEST_PROGRAMS) $(LOADS)
check: $(CHECKED_PROGRAMS:=.run)

$(CHECKS): %.run: %
	timeout --foreground --verbose 300 $<

$(UNIT_TESTS) $(SYSTEM_TEST_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(ARCHIVES)
# These are batond with some of the C library's functions replaced.
$(filter %_node,$(SYSTEM_TEST_PROGRAMS)): $(call objects,src/node/batond.c)
# This one runs on the simulation's disk.
$(BUILD)/tests/unit/test_upgrade: $(call objects,tests/simulation/world/drive.c tests/simulation/world/world.c)
$(SIMULATION_OBJECTS) $(call objects,tests/unit/test_upgrade.c) print-compile-flags: PROJECT_CPPFLAGS += -Itests/simulation
$(SIMULATION): $(SIMULATION_OBJECTS) $(NODE_ARCHIVE)
$(UNIT_TESTS) $(SYSTEM_TEST_PROGRAMS) $(SIMULATION):
	@mkdir -p $(@D)
	$(LINK) $(filter %.o,$^) $(filter %.a,$^) $(NODE_LIBS) $(TOOL_LIBS) -lcmocka -o $@

# What scripts/bench-peers.sh uses for loads that `baton bench` doesn't send.
$(LOADS): $(BUILD)/%: $(addprefix $(PROGRAM_OBJECTS)/,scripts/measure/%.o tools.a node.a)
	$(LINK) $(LTO) $^ -lm -o $@
