# make [MODE=release|debug|asan|tsan]   builds batond, baton and libbaton
# mk/ has the rules for tests, fuzzing, installing and packaging.
VERSION := 1.1.0
ABI_VERSION := 1

MODE ?= release
BUILD := $(if $(filter release,$(MODE)),build,build/$(MODE))

release_FLAGS := -O2 -g
debug_FLAGS := -O1 -g
asan_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -DBATON_SANITIZED
tsan_FLAGS := -O1 -g -fsanitize=thread -DBATON_SANITIZED

# The tests start batond and baton thousands of times, and they start and end sooner with the run-time libraries
# linked in. Other programs can't have that: those of the tests replace functions that a sanitizer intercepts.
asan_PROGRAM_FLAGS := -static-libasan -static-libubsan

# The sanitizers can't see into jemalloc, so their builds use the system's allocator.
ALLOCATOR = $(if $(findstring BATON_SANITIZED,$($(MODE)_FLAGS)),,-ljemalloc)
NODE_LIBS = -lconfig -lcurl -lssl -lcrypto -linih -ljansson -llua5.1-bitop -llua5.1 -lnuma -lurcu-qsbr -lxxhash -lm $(ALLOCATOR)
TOOL_LIBS := -lconfig -lcsv -lssl -lcrypto -linih -ljansson -lnuma -lncursesw -lm

PROJECT_CPPFLAGS := -D_GNU_SOURCE -DBATON_VERSION='"$(VERSION)"' -Iinclude -Isrc -Itools
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
COMPILE = $(CC) -std=c11 -fno-strict-aliasing -pthread $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $($(MODE)_FLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) -pthread $($(MODE)_FLAGS) $(CFLAGS) $(LDFLAGS)

sources = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

CLIENT_SOURCES := $(call sources,src/client)
NODE_SOURCES := $(filter-out $(CLIENT_SOURCES) src/node/batond.c,$(call sources,src))
TOOL_SOURCES := $(filter-out tools/baton.c,$(call sources,tools))
CJSON := $(BUILD)/obj/cjson.o
NODE_ARCHIVE := $(BUILD)/obj/node.a
ARCHIVES := $(BUILD)/obj/tools.a $(BUILD)/libbaton.a $(NODE_ARCHIVE)

# A release's batond and baton are optimised at link time, which takes a minute for a whole node. The many test
# programs can't afford that, so the two have objects of their own.
LTO := $(if $(filter release,$(MODE)),-flto=auto)
PROGRAM_OBJECTS := $(BUILD)/$(if $(LTO),lto,obj)

.PHONY: all clean print-build-directory print-compile-flags
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/batond $(BUILD)/baton $(BUILD)/libbaton.a $(BUILD)/libbaton.so

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/lto/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(COMPILE) $(LTO) -c $< -o $@

# Other compilers link against libbaton, so it holds machine code only.
$(call objects,$(CLIENT_SOURCES)): COMPILE += -fPIC -fvisibility=hidden -fno-lto

# A script's memory limit must count what cjson allocates, so its calls are turned to src/script/heap.c.
OBJCOPY ?= objcopy
$(CJSON): Makefile
	@mkdir -p $(@D)
	$(CC) -r -nostdlib -Wl,--whole-archive -l:liblua5.1-cjson.a -o $@
	$(OBJCOPY) $(foreach name,malloc realloc free,--redefine-sym $(name)=script_heap_$(name)) $@

ARCHIVE = rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/%/node.a: $(addprefix $(BUILD)/%/,$(NODE_SOURCES:.c=.o)) $(CJSON)
	$(ARCHIVE)

$(BUILD)/%/tools.a: $(addprefix $(BUILD)/%/,$(TOOL_SOURCES:.c=.o))
	$(ARCHIVE)

$(BUILD)/libbaton.a: $(call objects,$(CLIENT_SOURCES))
	$(ARCHIVE)

$(BUILD)/libbaton.so: $(call objects,$(CLIENT_SOURCES))
	$(LINK) -shared -Wl,-soname,libbaton.so.$(ABI_VERSION),--no-undefined $^ -lssl -lcrypto -o $@.$(VERSION)
	ln -sf libbaton.so.$(VERSION) $@.$(ABI_VERSION)
	ln -sf libbaton.so.$(ABI_VERSION) $@

$(BUILD)/batond: $(addprefix $(PROGRAM_OBJECTS)/,src/node/batond.o node.a)
	$(LINK) $(LTO) $($(MODE)_PROGRAM_FLAGS) $^ $(NODE_LIBS) -o $@

$(BUILD)/baton: $(addprefix $(PROGRAM_OBJECTS)/,tools/baton.o tools.a) $(BUILD)/libbaton.a $(PROGRAM_OBJECTS)/node.a
	$(LINK) $(LTO) $($(MODE)_PROGRAM_FLAGS) $^ $(TOOL_LIBS) -o $@

print-build-directory:
	@echo $(BUILD)

print-compile-flags:
	$(info -std=c11 $(PROJECT_CPPFLAGS) $(WARNINGS))

clean:
	rm -rf build

-include $(wildcard mk/*.mk)
-include $(shell find $(BUILD)/obj $(BUILD)/lto -name '*.d' 2>/dev/null)
