# The specification as web pages. Coq compiles it first, so that each name links to its definition.

DOC := $(BUILD)/doc
SPECIFICATION := $(filter spec/%,$(COQ_SOURCES))

.PHONY: doc doc-as-installed

doc:
	@scripts/install-packages coq
	@$(MAKE) $(AGAIN) doc-as-installed

doc-as-installed: coq-makefile
	@$(COQ_MAKE) --silent $(SPECIFICATION:.v=.vo)
	@rm -rf $(DOC) && mkdir -p $(DOC)
	@coqdoc --html --utf8 --interpolate --parse-comments --toc --index names \
		--title 'The specification of Amphibox' $(COQ_PATHS) -d $(DOC) \
		spec/Guarantees.v $(filter-out spec/Guarantees.v,$(SPECIFICATION))
	@cp $(DOC)/toc.html $(DOC)/index.html
	@grep -q 'Guarantees.html#memory_isolation' $(DOC)/names.html
	@echo '$(words $(SPECIFICATION)) files of the specification are rendered: $(DOC)/index.html'

TEST_TARGETS += doc-as-installed
