# make install [PREFIX=DIR] [DESTDIR=DIR], make uninstall, make dist, make deb
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
SYSCONFDIR ?= $(PREFIX)/etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
# Only root can refresh the loader's cache, and a staged install must not.
LDCONFIG ?= $(if $(DESTDIR)$(filter-out 0,$(shell id -u)),true,/sbin/ldconfig)

.PHONY: install uninstall dist deb FORCE

PROGRAMS := $(BUILD)/batond $(BUILD)/baton
MAN_PAGES := $(BUILD)/share/batond.1 $(BUILD)/share/baton.1
LIVE_CONFIG = $(DESTDIR)$(SYSCONFDIR)/baton/baton.conf

# All that is installed, as rows of mode, folder and files. $(1) is what to do with each row.
define installed_files
$(call $(1),755,$(BINDIR),$(PROGRAMS))
$(call $(1),644,$(LIBDIR),$(BUILD)/libbaton.a $(BUILD)/libbaton.so.$(VERSION))
$(call $(1),644,$(LIBDIR)/pkgconfig,$(BUILD)/share/baton.pc)
$(call $(1),644,$(INCLUDEDIR)/baton,$(wildcard include/baton/*.h))
$(call $(1),644,$(UNITDIR),$(BUILD)/share/baton.service)
$(call $(1),644,$(DATADIR)/man/man1,$(MAN_PAGES))
$(call $(1),644,$(DATADIR)/bash-completion/completions,$(BUILD)/share/baton $(BUILD)/share/batond)
$(call $(1),644,$(DATADIR)/baton/sharding,$(wildcard conf/sharding/*))
$(call $(1),644,$(DATADIR)/baton/monitoring,$(wildcard monitoring/*))
$(call $(1),644,$(DATADIR)/baton,packaging/baton.conf $(wildcard conf/*.conf conf/*.ini))
$(call $(1),644,$(DATADIR)/doc/baton/docs,$(wildcard docs/*.*))
$(call $(1),644,$(DATADIR)/doc/baton/docs/guides,$(wildcard docs/guides/*.*))
$(call $(1),644,$(DATADIR)/doc/baton/docs/reference,$(wildcard docs/reference/*.*))
$(call $(1),644,$(DATADIR)/doc/baton/docs/internals,$(wildcard docs/internals/*.*))
$(call $(1),644,$(DATADIR)/doc/baton,$(wildcard README.md))
endef
install_row = $(if $(strip $(3)),install -D -m $(1) -t "$(DESTDIR)$(2)" $(3))
uninstall_row = rm -f $(foreach file,$(notdir $(3)),"$(DESTDIR)$(2)/$(file)")

install: all $(MAN_PAGES) $(addprefix $(BUILD)/share/,baton.pc baton.service baton batond)
	$(call installed_files,install_row)
	cp -P $(BUILD)/libbaton.so $(BUILD)/libbaton.so.$(ABI_VERSION) "$(DESTDIR)$(LIBDIR)"
	test -e "$(LIVE_CONFIG)" || install -D -m 644 packaging/baton.conf "$(LIVE_CONFIG)"
	$(LDCONFIG)

# A configuration that was edited stays, and so does all data.
uninstall:
	$(call installed_files,uninstall_row)
	$(call uninstall_row,,$(LIBDIR),libbaton.so libbaton.so.$(ABI_VERSION))
	! cmp -s packaging/baton.conf "$(LIVE_CONFIG)" || rm "$(LIVE_CONFIG)"
	for parent in "$(INCLUDEDIR)" "$(DATADIR)" "$(DATADIR)/doc" "$(SYSCONFDIR)"; do \
	    test ! -d "$(DESTDIR)$$parent/baton" || find "$(DESTDIR)$$parent/baton" -type d -empty -delete; \
	done
	$(LDCONFIG)

# Made by the builder, so that `sudo make install` leaves no folder in the build that only root can write.
all: | $(BUILD)/share
$(BUILD)/share:
	mkdir -p $@

# These depend on the folders, which can differ from one call to the next.
$(BUILD)/share/%: packaging/%.in FORCE | $(BUILD)/share
	@rm -f $@
	sed $(foreach name,VERSION PREFIX BINDIR LIBDIR INCLUDEDIR DATADIR SYSCONFDIR,-e 's|@$(name)@|$($(name))|g') $< >$@

# A cross build can't run its own programs: give it HELP_FROM=FOLDER, with programs for this machine.
HELP_FROM ?= $(BUILD)
$(MAN_PAGES): $(BUILD)/share/%.1: $(BUILD)/share/%.man $(HELP_FROM)/% packaging/make-man-page.sh
	rm -f $@ && packaging/make-man-page.sh $(HELP_FROM)/$* <$< >$@

$(BUILD)/share/baton $(BUILD)/share/batond: packaging/completion.bash
	install -D -m 644 $< $@

DIST_CONTENTS := $(wildcard Makefile README.md pyproject.toml .ci .clang-* .gitignore \
                            bindings conf docs examples include mk monitoring packaging scripts src tests tools)

dist:
	@mkdir -p build
	tar --create --gzip --file build/baton-$(VERSION).tar.gz --sort=name --owner=0 --group=0 --numeric-owner \
	    --exclude=__pycache__ --exclude='*.egg-info' --exclude=bindings/python/build --exclude=bindings/python/dist \
	    --transform='flags=r;s|^|baton-$(VERSION)/|' $(DIST_CONTENTS)

deb: all
	+packaging/make-deb.sh $(VERSION) $(BUILD)

FORCE:
