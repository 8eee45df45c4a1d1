//! What a plugin's bytes say of it.

use std::{collections::BTreeSet, path::Path};

use anyhow::Context;
use bulkhead_net::excerpt;
use bulkhead_runtime::{config::Origin, deploy::Fetched};
use bulkhead_sandbox::{Digest, Needs};
use bulkhead_schema::JsonSchema;
use serde::Serialize;
use wasmparser::{KnownCustom, Parser, Payload};

use crate::finding::{Remark, Rule};
use crate::imports::{Import, Standing};
use crate::words::{list, plain};

const MAX_PRODUCERS: usize = 50;
/// What ComponentizeJS and componentize-py leave among the producers.
const INTERPRETERS: [&str; 2] = ["ComponentizeJS", "component-init-transform"];

#[derive(Serialize)]
pub(crate) struct Facts {
    pub(crate) origin: String,
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) description: String,
    pub(crate) sha256: Digest,
    pub(crate) size: usize,
    pub(crate) signer: Option<String>,
    pub(crate) interface_version: String,
    pub(crate) toolchain: BTreeSet<Producer>,
    pub(crate) needs: Vec<Need>,
    pub(crate) imports: Vec<Import>,
    #[serde(rename = "settings_schema", serialize_with = "as_written")]
    pub(crate) settings: Option<JsonSchema>,
    /// Why its schema cannot be used.
    #[serde(skip)]
    schema_error: Option<String>,
    /// Whether it has a signature, by whatever key.
    #[serde(skip)]
    pub(crate) signed: bool,
    #[serde(skip)]
    pub(crate) asked: Needs,
}

fn as_written<S: serde::Serializer>(schema: &Option<JsonSchema>, serializer: S) -> Result<S::Ok, S::Error> {
    schema.as_ref().map(JsonSchema::json).serialize(serializer)
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Producer {
    field: String,
    pub(crate) name: String,
    pub(crate) version: String,
}

#[derive(Serialize)]
pub(crate) struct Need {
    pub(crate) capability: String,
    pub(crate) reason: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) optional: bool,
}

impl Need {
    pub(crate) fn stated_reason(&self) -> String {
        if self.optional { format!("optional: {}", self.reason) } else { self.reason.clone() }
    }
}

impl Facts {
    pub(crate) fn read(origin: &Origin, Fetched { plugin, signature, signer, .. }: &Fetched) -> anyhow::Result<Self> {
        let (manifest, toolchain) = (plugin.manifest(), producers(plugin.bytes()));
        let interfaces = plugin.interfaces().with_context(|| format!("cannot load {origin}"))?;
        // A plugin can lie about this. It would gain a milder finding, and no right.
        let interpreted = toolchain.iter().any(|producer| INTERPRETERS.contains(&producer.name.as_str()));
        let import = |(name, functions): (&String, &Vec<_>)| Import::new(name, functions, &manifest.needs, interpreted);
        let mut imports: Vec<_> = interfaces.imports.iter().map(import).collect();
        imports.sort_by_key(|import| import.standing);
        let need = |(capability, name, reason)| Need {
            capability: format!("{capability}.{name}"),
            reason: plain(reason),
            optional: manifest.needs.is_optional(capability, name),
        };
        let schema = plugin.settings_schema().map(JsonSchema::parse).transpose();
        Ok(Self {
            schema_error: schema.as_ref().err().map(|error| format!("{error:#}")),
            settings: schema.ok().flatten(),
            origin: plain(&origin.to_string()),
            name: manifest.name.clone(),
            version: manifest.version.clone(),
            description: plain(&manifest.description),
            sha256: plugin.digest(),
            size: plugin.bytes().len(),
            signer: signer.as_ref().map(|signer| plain(&signer.name)),
            interface_version: plugin.interface_version().into(),
            needs: manifest.needs.all().map(need).collect(),
            signed: signature.is_some(),
            asked: manifest.needs.clone(),
            toolchain,
            imports,
        })
    }

    pub(crate) fn remarks(&self) -> Vec<Remark> {
        let unusable =
            |error| Rule::UnusableSchema.says(format_args!("the schema of its settings is unusable: {error}"));
        let mut remarks = Vec::from_iter(self.schema_error.as_ref().map(unusable));
        for (standing, rule, advice) in [
            (Standing::Unknown, Rule::UnknownImport, "no host can load it; have it built with this release's SDK"),
            (
                Standing::Unexplained,
                Rule::UnexplainedImport,
                "no need explains that, so the host denies it; ask its author why",
            ),
            (Standing::Runtime, Rule::RuntimeImport, "its language runtime always does, and the host denies it"),
        ] {
            let found: Vec<_> =
                self.imports.iter().filter(|it| it.standing == standing).map(|it| &it.interface).collect();
            if !found.is_empty() {
                remarks.push(rule.says(format_args!("it imports {}: {advice}", list(found))));
            }
        }
        for Need { capability, .. } in &self.needs {
            if !self.imports.iter().any(|import| import.needs.contains(capability)) {
                remarks.push(
                    Rule::UnusedNeed.says(format_args!("it asks for {capability}, and imports nothing to use it with")),
                );
            }
        }
        // A URL, a header or a statement can carry whatever the plugin has read.
        let explained = self.asked.explain(None, Path::new("")).into_iter();
        let senders = explained.filter(|(_, reach)| reach.as_ref().is_some_and(|reach| reach.carries_data_out));
        for (sender, _) in senders.filter(|_| self.needs.len() > 1) {
            let others = list(self.needs.iter().map(|need| &need.capability).filter(|need| **need != sender));
            remarks.push(Rule::CrossSource.says(format_args!(
                "what it reads from {others} could leave in its requests to {sender}; accept this only if that server may see it"
            )));
        }
        remarks
    }
}

/// The `producers` sections of the component and all that it contains.
fn producers(component: &[u8]) -> BTreeSet<Producer> {
    let sections = Parser::new(0).parse_all(component).map_while(Result::ok).filter_map(|payload| match payload {
        Payload::CustomSection(section) => match section.as_known() {
            KnownCustom::Producers(fields) => Some(fields),
            _ => None,
        },
        _ => None,
    });
    let mut producers = BTreeSet::new();
    for field in sections.flat_map(|fields| fields.into_iter().map_while(Result::ok)) {
        for value in field.values.into_iter().map_while(Result::ok) {
            let [field, name, version] = [field.name, value.name, value.version].map(|text| plain(&excerpt(text)));
            if producers.len() < MAX_PRODUCERS {
                producers.insert(Producer { field, name, version });
            }
        }
    }
    producers
}
