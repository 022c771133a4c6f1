# The stand-in for other extensions, which only a test build installs.

$(PG_BUILD)/neighbor$(DLSUFFIX): $(PG_BUILD)/test/neighbor/neighbor.o
	$(LINK.shared) -o $@ $< $(LDFLAGS) $(LDFLAGS_SL)

install: $(if $(TEST_HOOKS),install-neighbor)
install-neighbor: $(PG_BUILD)/neighbor$(DLSUFFIX) installdirs
	$(INSTALL_SHLIB) $< '$(DESTDIR)$(pkglibdir)/'

.PHONY: install-neighbor
