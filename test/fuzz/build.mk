# The program that writes the requests of test/t/protocol.pl. Like the hooks that the test needs, only for a test build.

build/write_messages: $(call objects_of,build/common,test/fuzz/*_messages.c src/program/*.c)
	$(CC) $(COMMON_FLAGS) $(GIVEN_LDFLAGS) $^ -lm -o $@

install: $(if $(TEST_HOOKS),build/write_messages)
