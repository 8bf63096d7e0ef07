# make MODE=arm64 objects   compiles every source for arm64; it needs only `scripts/install-deps.sh arm64`
# make MODE=arm64           links as well, which needs the libraries' arm64 packages (see docs/guides/install.md)
arm64_FLAGS := -O2 -g

ifeq ($(MODE),arm64)
# Debian keeps some portable headers, such as liburcu's, in the folder of this machine's architecture.
PROJECT_CPPFLAGS += -idirafter /usr/include/$(shell gcc -print-multiarch)
# libjemalloc-dev can be installed for only one architecture at a time, so this links the library by its full name.
ALLOCATOR := -l:libjemalloc.so.2
CC := aarch64-linux-gnu-gcc
AR := aarch64-linux-gnu-ar
OBJCOPY := aarch64-linux-gnu-objcopy
endif

.PHONY: objects
objects: $(call objects,$(call sources,src tools))
