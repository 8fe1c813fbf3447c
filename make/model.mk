# The executable model: the specification, extracted to OCaml, and its driver.

MODEL := $(BUILD)/bin/amphibox-model
MODEL_BUILD := $(BUILD)/model

# In the order of linking, which puts the extracted code after the first.
MODEL_DRIVER := trace.ml runs.ml readable.ml porcelain.ml main.ml
MODEL_SOURCES := $(addprefix extracted/Model/,containers.ml $(MODEL_DRIVER))
MODEL_DEFINITIONS := boot specification hypercalls status_of state_after effects_of \
	table_word mapping_of translate space_of_cpu owner_of_code boot_arguments words_of_call \
	describe trace_record effect_kinds sort_name constants word_limit cpu_count space_count

OCAMLOPT := ocamlfind ocamlopt -O3 -package zarith,unix

.PHONY: model model-definitions

model: test-packages
	@$(MAKE) --no-print-directory $(MODEL)

model-definitions: coq-makefile
	@$(COQ_MAKE) extracted/Model/Model.vo

extracted/Model/Model.vo: model-definitions ;

$(MODEL): extracted/Model/Model.vo $(MODEL_SOURCES) make/model.mk
	@rm -rf $(MODEL_BUILD) && mkdir -p $(MODEL_BUILD) $(@D) && cp $(MODEL_SOURCES) $(MODEL_BUILD)
	@cd $(MODEL_BUILD) && \
		$(call extract,Amphibox.Extracted.Model.Model,$(MODEL_DEFINITIONS),specification.ml)
	cd $(MODEL_BUILD) && $(OCAMLOPT) -w -a -c containers.ml specification.mli specification.ml
	cd $(MODEL_BUILD) && $(OCAMLOPT) -warn-error +a -linkpkg containers.cmx specification.cmx \
		$(MODEL_DRIVER) -o $(abspath $@)

TEST_PRODUCTS += $(MODEL)
