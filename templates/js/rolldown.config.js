// How `bulkhead build` bundles the connector with the packages that it imports.
export default { external: [/^bulkhead:/], transform: { target: "es2023" } };
