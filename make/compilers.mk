# Which compiler gets the extracted code and the glue's C: gcc, or with COMPILER=compcert, ccomp.

COMPILER := gcc
CCOMP ?= ccomp

# CompCert's objects have names of their own, so that no link can take gcc's for them.
ifeq ($(COMPILER),gcc)
COMPILER_MARK :=
COMPILER_IDENTITY := gcc
else ifeq ($(COMPILER),compcert)
COMPILER_MARK := .compcert
COMPILER_IDENTITY := $(shell '$(CCOMP)' -version 2> /dev/null)
else
$(error COMPILER must be gcc or compcert)
endif

# Each link depends on this file, which is written only when the compiler changes.
COMPILER_STAMP := $(BUILD)/compiler
ifneq ($(file < $(COMPILER_STAMP)),$(or $(COMPILER_IDENTITY),missing))
.PHONY: $(COMPILER_STAMP)
endif

$(COMPILER_STAMP): | $(if $(COMPILER_MARK),have-compcert)
	@mkdir -p $(@D)
	@if grep -qs CompCert $@ && [ $(COMPILER) = gcc ]; then \
		echo "Replacing CompCert's image with gcc's, which is not certified" >&2; fi
	@rm -f $(BUILD)/amphibox.cert.json
	@echo '$(COMPILER_IDENTITY)' > $@

COMPCERT_INPUTS := scripts/compile-with-compcert hypervisor-glue/compcert.h $(COMPILER_STAMP)
COMPCERT = CCOMP='$(CCOMP)' scripts/compile-with-compcert $< $@

.PHONY: have-compcert
have-compcert:
	@'$(CCOMP)' -version 2> /dev/null | grep -q CompCert || { printf '%s\n' >&2 \
		"CompCert's compiler, $(CCOMP), is not installed, and Amphibox neither includes nor builds it." \
		'It is at https://compcert.org, free of charge for non-commercial use. Version 3.17 is' \
		'known to work, for x86_64-linux. Put ccomp on PATH, or pass CCOMP=FILE to make.' \
		'`make image` needs only gcc, and marks its image as not certified.'; exit 1; }
