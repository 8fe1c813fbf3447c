# The proofs, and the files that are generated from Coq. Coq compiles beside its sources.

COQ_SOURCES := $(sort $(shell find spec extracted proofs -name '*.v'))
COQ_PATHS := $(foreach folder,spec:Spec extracted:Extracted proofs:Proofs,\
	-Q $(CURDIR)/$(subst :, Amphibox.,$(folder)))
COQ_JOBS ?= $(shell nproc)
COQ_MAKE = $(MAKE) --no-print-directory -f Makefile.coq -j$(COQ_JOBS)
GENERATED := $(BUILD)/generated

CLEAN_TARGETS += clean-coq
TEST_FULL_TARGETS += coqchk

.PHONY: coq-makefile proofs coqchk printers generate check-generated clean-coq

# Written anew each time, as sources come and go. Coq's outputs do not depend on it.
coq-makefile:
	@command -v coqc >/dev/null || { echo "Coq is missing: apt-get install coq" >&2; exit 1; }
	@coq_makefile -f _CoqProject $(COQ_SOURCES) -o Makefile.coq

# Coq accepts axioms and admitted proofs, so check-assumptions looks for them. Its report is kept
# until a source changes.
proofs: coq-makefile
	@$(COQ_MAKE)
	@$(MAKE) --no-print-directory $(BUILD)/assumptions.txt
	@cat $(BUILD)/assumptions.txt

$(BUILD)/assumptions.txt: $(COQ_SOURCES) scripts/check-assumptions
	@mkdir -p $(@D)
	@scripts/check-assumptions proofs/Main.v $(wildcard proofs/Examples/*.v) > $@

# Checks the compiled proofs again, with Coq's independent checker.
coqchk: proofs
	scripts/check-assumptions --coqchk proofs/Main.v $(wildcard proofs/Examples/*.v)

printers: coq-makefile
	@$(COQ_MAKE) extracted/Generate.vo

extracted/Generate.vo: printers ;

# $(call extract,MODULE,DEFINITIONS,FILE) extracts definitions to OCaml in the current folder.
extract = printf '%s\n' 'Require Import Extraction ExtrOcamlBasic ExtrOcamlString $(1).' \
	'Extraction Blacklist String List.' 'Extraction "$(3)" $(2).' > Extract.v \
	&& coqc -w -extraction $(COQ_PATHS) Extract.v

$(GENERATED)/paths: extracted/Generate.vo extracted/write_files.ml
	@rm -rf $(@D) && mkdir -p $(@D) && cp extracted/write_files.ml $(@D)
	@cd $(@D) && $(call extract,Amphibox.Extracted.Generate,generated_files,generated.ml)
	@cd $(@D) && ocamlfind ocamlc -w -a generated.mli generated.ml write_files.ml -o write_files
	@$(@D)/write_files $(@D)/tree > $@

generate: $(GENERATED)/paths
	@while read -r path; do \
		cmp -s $(GENERATED)/tree/$$path $$path || install -v -D -m 644 $(GENERATED)/tree/$$path $$path; \
	done < $<

check-generated: $(GENERATED)/paths
	@stale=$$(ls extracted/c/* | cat - $< | sort -u | while read -r path; do \
		cmp -s $(GENERATED)/tree/$$path $$path || echo $$path; done); \
	test -z "$$stale" || { echo "Stale:" $$stale "(run 'make generate')" >&2; exit 1; }
	@echo "$$(wc -l < $<) generated files are fresh"

clean-coq:
	find spec extracted proofs \( -name '*.vo*' -o -name '*.glob' -o -name '.*.aux' \) -delete
	rm -f Makefile.coq Makefile.coq.conf .Makefile.coq.d .lia.cache .nia.cache
