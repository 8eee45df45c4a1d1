// `bulkhead build` writes this file from the manifest. Each of these modules adds a capability to the host.

import "./wasi-files.js"; // needs.files
import "./wasi.js"; // needs.http
import "./wit-sql.js"; // needs.sql
