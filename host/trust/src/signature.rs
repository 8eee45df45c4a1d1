//! Signatures in minisign's format, so that the `minisign` program makes and checks the same ones.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use minisign::{KeyPair, PublicKey, SecretKey, SecretKeyBox, SignatureBox};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

/// A signature takes about 300 bytes, and minisign allows a comment of 8 KiB.
pub const MAX_SIGNATURE_BYTES: usize = 16 << 10;
const COMMENT_SIGNATURE_BYTES: usize = 64;
const SECRET_KEY_BYTES: usize = 158;

/// `[trust]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// Whose signatures count, by a name of the operator's choosing.
    pub keys: BTreeMap<String, Key>,
    /// Whether a plugin that none of them has signed is refused.
    pub require_signature: bool,
}

/// A public key, written as the last line of its `.pub` file.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Key(PublicKey);

/// The trusted key that has signed a plugin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signer {
    /// Its name in the policy.
    pub name: String,
    key: Key,
}

impl TryFrom<String> for Key {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let line = text.trim().lines().last().unwrap_or_default();
        let key = PublicKey::from_base64(line.trim()).ok().filter(|key| key.to_base64() == line.trim());
        key.map(Self).ok_or("this is not a public key; copy the last line of the .pub file, which starts with RW")
    }
}

impl Policy {
    /// Who signed `bytes`, if a trusted key did. A signature that is broken, or is over other bytes, is an error.
    pub fn signer(&self, bytes: &[u8], signature: Option<&str>) -> anyhow::Result<Option<Signer>> {
        let Some(signature) = signature else { return Ok(None) };
        // The library panics if the last line is short.
        let whole = decode_line(signature, 3, COMMENT_SIGNATURE_BYTES).is_some();
        let signature = SignatureBox::from_string(signature.trim_start_matches('\u{feff}'))
            .ok()
            .filter(|_| whole)
            .context("its signature is damaged; copy the .minisig file again")?;
        let Some((name, key)) = self.keys.iter().find(|(_, key)| key.0.keynum() == signature.keynum()) else {
            return Ok(None);
        };
        ensure!(
            signature.is_prehashed(),
            "its signature is in minisign's legacy format, which is not checked; have it signed again, \
             with `bulkhead sign` or with a current `minisign -S` without -l"
        );
        if minisign::verify(&key.0, &signature, Cursor::new(bytes), true, false, false).is_err() {
            bail!("it is not what {name:?} signed; get it again with its signature, or have it signed again");
        }
        Ok(Some(Signer { name: name.clone(), key: key.clone() }))
    }

    /// Whether a plugin with this signer may run now, which may be long after its signature was checked.
    pub fn admit(&self, signer: Option<&Signer>) -> anyhow::Result<()> {
        ensure!(
            !self.require_signature || signer.is_some_and(|signer| self.keys.values().any(|key| *key == signer.key)),
            "trust.require_signature is set, and none of trust.keys has signed it; \
             add its author's key, or sign it with `bulkhead sign`"
        );
        Ok(())
    }
}

/// The bytes on one line of a minisign file, if they are as many as they should be.
fn decode_line(file: &str, line: usize, length: usize) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(file.lines().nth(line)?.trim()).ok().filter(|bytes| bytes.len() == length)
}

/// Where the signature of a plugin file is kept.
pub fn signature_path(plugin: &Path) -> PathBuf {
    plugin.with_added_extension("minisig")
}

/// A secret key.
pub struct SigningKey(SecretKey);

impl SigningKey {
    /// A new key, and the text of its file, which is encrypted if there is a password.
    pub fn generate(password: Option<&SecretString>) -> anyhow::Result<(Self, SecretString)> {
        let pair = match password {
            Some(password) => KeyPair::generate_encrypted_keypair(Some(password.expose_secret().into()))?,
            None => KeyPair::generate_unencrypted_keypair()?,
        };
        let file = SecretString::from(pair.sk.to_box(None)?.into_string());
        Ok((Self::open(&file, || password.cloned().context("the key has no password"))?, file))
    }

    /// Reads the text of a key file. `password` is asked only if it is encrypted.
    pub fn open(file: &SecretString, password: impl FnOnce() -> anyhow::Result<SecretString>) -> anyhow::Result<Self> {
        let text = file.expose_secret();
        // Only this way of reading accepts what `minisign -G -W` writes, which has no checksum.
        let key = decode_line(text, 1, SECRET_KEY_BYTES).and_then(|bytes| SecretKey::from_bytes(&bytes).ok());
        let key = key.context("it is not a minisign secret key; make one with `bulkhead sign --new-key`")?;
        if !key.is_encrypted() {
            return Ok(Self(key));
        }
        Ok(Self(SecretKeyBox::from_string(text)?.into_secret_key(Some(password()?.expose_secret().into()))?))
    }

    /// The text of the public key's file, whose last line goes in `trust.keys`.
    pub fn public_key_file(&self) -> anyhow::Result<String> {
        Ok(PublicKey::from_secret_key(&self.0)?.to_box()?.into_string())
    }

    /// The text of a `.minisig` file. `comment` is signed too.
    pub fn sign(&self, bytes: &[u8], comment: &str) -> anyhow::Result<String> {
        let public = PublicKey::from_secret_key(&self.0)?;
        Ok(minisign::sign(Some(&public), &self.0, bytes, Some(comment), None)?.into_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trusting(public_key: &str) -> Policy {
        Policy { keys: [("acme".into(), public_key.to_owned().try_into().unwrap())].into(), require_signature: true }
    }

    fn new_key() -> (SigningKey, Policy) {
        let (key, _) = SigningKey::generate(None).unwrap();
        let policy = trusting(&key.public_key_file().unwrap());
        (key, policy)
    }

    #[test]
    fn a_signature_counts_for_its_bytes_and_for_as_long_as_its_key_is_trusted() {
        let ((key, policy), (_, other_policy)) = (new_key(), new_key());
        let signature = key.sign(b"code", "pump 1.0").unwrap();
        let signer = policy.signer(b"code", Some(&signature.replace('\n', "\r\n"))).unwrap().unwrap();
        assert_eq!(signer.name, "acme");
        assert!(policy.admit(Some(&signer)).is_ok());
        assert!(other_policy.admit(Some(&signer)).is_err() && policy.admit(None).is_err());
        assert!(Policy::default().admit(None).is_ok());

        assert_eq!(other_policy.signer(b"code", Some(&signature)).unwrap(), None);
        let error = |bytes: &[u8], signature: &str| policy.signer(bytes, Some(signature)).unwrap_err().to_string();
        assert!(error(b"other code", &signature).contains("not what \"acme\" signed"));
        assert!(error(b"code", &signature.replace("pump 1.0", "pump 2.0")).contains("not what"));
    }

    #[test]
    fn no_part_of_a_signature_or_key_passes_or_panics() {
        let (key, policy) = new_key();
        let signature = key.sign(b"code", "pump").unwrap();
        for line in 0..4 {
            for length in 0..signature.lines().nth(line).unwrap().len() {
                let mut lines: Vec<String> = signature.lines().map(Into::into).collect();
                lines[line].truncate(length);
                // The first line is the untrusted comment.
                assert!(policy.signer(b"code", Some(&lines.join("\n"))).is_err() || line == 0);
            }
        }
        let public = key.public_key_file().unwrap().lines().last().unwrap().to_owned();
        assert!((0..public.len()).all(|length| Key::try_from(public.get(..length).unwrap().to_owned()).is_err()));
    }

    /// The files were made by minisign 0.11, with `-G -W` and then `-S` on the text "code".
    #[test]
    fn the_minisign_programs_files_are_read() {
        let policy = trusting(include_str!("../fixtures/test.pub"));
        assert!(policy.signer(b"code", Some(include_str!("../fixtures/code.minisig"))).unwrap().is_some());
        let key = SigningKey::open(&include_str!("../fixtures/test.key").into(), || bail!("it has none")).unwrap();
        assert!(policy.signer(b"more", Some(&key.sign(b"more", "").unwrap())).unwrap().is_some());
    }

    /// The file was made by minisign 0.11, with `-S -l` on the text "code".
    #[test]
    fn a_legacy_signature_is_not_taken_for_tampering() {
        let policy = trusting(include_str!("../fixtures/test.pub"));
        let error = policy.signer(b"code", Some(include_str!("../fixtures/legacy.minisig"))).unwrap_err().to_string();
        assert!(error.contains("legacy format") && error.contains("without -l"), "{error}");
    }
}
