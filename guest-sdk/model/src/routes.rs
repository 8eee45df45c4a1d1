use std::collections::BTreeMap;

use crate::{Binding, BindingPath, SchemaError, Target};

/// A checked list of bindings that finds the one for a path: concrete paths first, then the most specific template.
#[derive(Clone, Debug, Default)]
pub struct Routes {
    concrete: BTreeMap<String, Binding>,
    templates: Vec<Binding>,
}

/// Why Atlas could not use a catalog.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CatalogError {
    /// A path is empty.
    #[error("the catalog has an empty path; give every binding a name")]
    EmptyPath,
    /// A path occurs twice.
    #[error("the catalog declares {0:?} twice; declare each path once")]
    Duplicate(String),
    /// A binding's columns are unusable.
    #[error("the catalog declares {0:?}, but {1}")]
    Schema(String, SchemaError),
}

impl Routes {
    /// Checks and indexes `bindings`.
    pub fn new(bindings: impl IntoIterator<Item = Binding>) -> Result<Self, CatalogError> {
        let (mut concrete, mut templates) = (BTreeMap::new(), BTreeMap::new());
        for binding in bindings {
            let path = binding.path.as_str().to_owned();
            binding.schema.validate().map_err(|error| CatalogError::Schema(path.clone(), error))?;
            let replaced = match &binding.path {
                _ if path.is_empty() => return Err(CatalogError::EmptyPath),
                BindingPath::Concrete(_) => concrete.insert(path, binding),
                BindingPath::Template(template) => templates.insert((template.generality(), path), binding),
            };
            if let Some(twin) = replaced {
                return Err(CatalogError::Duplicate(twin.path.as_str().into()));
            }
        }
        Ok(Self { concrete, templates: templates.into_values().collect() })
    }

    /// The binding that serves `path`, and the values of its parameters.
    pub fn route(&self, path: &str) -> Option<(&Binding, Target)> {
        let concrete = self.concrete.get(path).map(|binding| (binding, Vec::new()));
        let (binding, parameters) = concrete.or_else(|| {
            self.templates.iter().find_map(|binding| match &binding.path {
                BindingPath::Template(template) => Some((binding, template.capture(path)?)),
                BindingPath::Concrete(_) => None,
            })
        })?;
        Some((binding, Target { path: path.into(), binding: binding.path.as_str().into(), parameters }))
    }

    /// The concrete paths in order, then the templates.
    pub fn bindings(&self) -> impl Iterator<Item = &Binding> {
        self.concrete.values().chain(&self.templates)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Catalog, Kind, Schema};

    #[test]
    fn concrete_paths_win_and_then_the_most_specific_template() {
        let mut catalog = Catalog::default();
        for template in ["[Any:path]", "[Kind]/[Id]", "Truck/[Id]"] {
            catalog.template(template, Schema::series(Kind::Double)).unwrap();
        }
        catalog.path("Truck/[kW]", Schema::series(Kind::Double));
        let routes = Routes::new(catalog.bindings).unwrap();
        let binding = |path| routes.route(path).unwrap().1.binding;
        assert_eq!(
            ["Truck/[kW]", "Truck/1", "Van/1", "a/b/c"].map(binding),
            ["Truck/[kW]", "Truck/[Id]", "[Kind]/[Id]", "[Any:path]"]
        );
    }

    #[test]
    fn a_repeated_path_is_refused() {
        let binding = Binding::new(BindingPath::Concrete("a".into()), Schema::series(Kind::Bool));
        assert_eq!(Routes::new([binding.clone(), binding]).unwrap_err(), CatalogError::Duplicate("a".into()));
    }
}
