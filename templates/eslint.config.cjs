// For `cargo xtask lint`. It is CommonJS because only `require` looks in NODE_PATH, where the linters are.
const { configs } = require("@eslint/js");
const { browser, node } = require("globals");

module.exports = [
  { ignores: ["**/*.min.js", "**/vendor/**"] },
  configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "no-eval": "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["templates/**"], languageOptions: { globals: node } },
  { files: ["host/cli/src/console/**"], languageOptions: { globals: browser } },
];
