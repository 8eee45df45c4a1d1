//! Shows what a plugin or a configuration can do, without running any of it.
