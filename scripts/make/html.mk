# The HTML pages: their files become one template inside gpuprof, and `make lint-web` checks them.
WEB := analyzer/render/html/web
# In the order of their imports, since they become one script.
WEB_SCRIPTS := $(patsubst %,$(WEB)/%.js,dom units theme surface table stacks flame differential \
	time_view timeline_rows timeline_details timeline counters plot overview steady report_flames report_tables report study main)
WEB_STYLES := $(WEB)/theme.css $(WEB)/page.css $(WEB)/charts.css
WEB_TOOLS := $(BUILD)/web

GENERATED += $(BUILD)/gen/page.html.inc

$(BUILD)/gen/page.html: $(WEB)/page.html $(WEB_STYLES) $(WEB_SCRIPTS)
	@mkdir -p $(@D)
	{ sed '/<link rel="stylesheet"/,$$d' $<; \
	  echo '<style>'; cat $(WEB_STYLES); echo '</style>'; \
	  sed -e '1,/<link rel="stylesheet"/d' -e '/<link rel="stylesheet"/d' -e '/<script type="module"/,$$d' $<; \
	  echo '<script type="module">'; sed -e '/^import /d' -e 's/^export //' $(WEB_SCRIPTS); echo '</script>'; \
	  sed '1,/<script type="module"/d' $<; } >$@

$(BUILD)/gen/page.html.inc: $(BUILD)/gen/page.html
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

$(WEB_TOOLS)/installed: scripts/web/package.json scripts/web/package-lock.json
	@mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	touch $@

.PHONY: web-tools lint-web
web-tools: $(WEB_TOOLS)/installed

# Each linter looks for its rule sets beside its configuration.
lint-web: web-tools
	cp scripts/web/eslint.config.mjs scripts/web/stylelint.json $(WEB_TOOLS)
	$(WEB_TOOLS)/node_modules/.bin/eslint --max-warnings 0 --config $(WEB_TOOLS)/eslint.config.mjs $(WEB)/*.js
	$(WEB_TOOLS)/node_modules/.bin/stylelint --config $(WEB_TOOLS)/stylelint.json $(WEB)/*.css
	$(WEB_TOOLS)/node_modules/.bin/html-validate --max-warnings 0 $(WEB)/page.html
