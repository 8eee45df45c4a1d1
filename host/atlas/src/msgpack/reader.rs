use serde::Deserialize;

use super::{NIL, Token, excerpt, scan};
use crate::{
    Problem, Profile,
    profile::{EnumForm, Member, Section},
};

/// A cursor over validated MessagePack. Past the end of a record it reads nil, which is how missing trailing fields
/// take their defaults. `what` names the value for errors.
#[derive(Clone)]
pub struct Reader<'a> {
    pub(crate) profile: &'a Profile,
    rest: &'a [u8],
    /// Values left in the record that is being read.
    left: u32,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(profile: &'a Profile, bytes: &'a [u8]) -> Result<Self, Problem> {
        scan::validate(bytes)?;
        Ok(Self { profile, rest: bytes, left: 1 })
    }

    pub(crate) fn peek(&self) -> Token<'a> {
        Token::peek(self.upcoming()).unwrap_or(Token::Nil)
    }

    /// The bytes of the next value.
    pub(crate) fn raw(&mut self) -> &'a [u8] {
        let Some(left) = self.left.checked_sub(1) else { return NIL };
        self.left = left;
        scan::take_values(&mut self.rest, 1).unwrap_or(NIL)
    }

    /// How many values are left in the record, and their bytes.
    pub(crate) fn remainder(&mut self) -> (u32, &'a [u8]) {
        let count = std::mem::take(&mut self.left);
        (count, scan::take_values(&mut self.rest, count).unwrap_or_default())
    }

    /// The bytes that were read since this cursor was at `start`.
    pub(crate) fn since(&self, start: &Self) -> &'a [u8] {
        start.rest.get(..start.rest.len() - self.rest.len()).unwrap_or_default()
    }

    /// A number, a flag, or a flat list of them.
    pub(crate) fn value<T: Deserialize<'a>>(&mut self, what: &'static str) -> Result<T, Problem> {
        let bytes = self.raw();
        // rmp-serde would read binary as a list of numbers, which .NET refuses.
        let value = if let Some(Token::Bin(_)) = Token::peek(bytes) { None } else { rmp_serde::from_slice(bytes).ok() };
        value.ok_or_else(|| Problem::Unexpected { what, found: excerpt(bytes) })
    }

    /// A string. Invalid UTF-8 is replaced, as in .NET.
    pub(crate) fn text(&mut self, what: &'static str) -> Result<String, Problem> {
        let Token::Str(text) = self.peek() else { return Err(self.unexpected(what)) };
        self.raw();
        Ok(String::from_utf8_lossy(text).into_owned())
    }

    /// Nil, or what `read` reads.
    pub(crate) fn optional<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, Problem>,
    ) -> Result<Option<T>, Problem> {
        if let Token::Nil = self.peek() {
            self.raw();
            return Ok(None);
        }
        read(self).map(Some)
    }

    /// An array of fields. Those that `read` leaves are skipped.
    pub(crate) fn record<T>(
        &mut self,
        what: &'static str,
        read: impl FnOnce(&mut Self) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let len = self.enter(what)?;
        let mut fields = Self { left: len, ..*self };
        let record = read(&mut fields)?;
        fields.remainder();
        (self.rest, self.left) = (fields.rest, self.left - len);
        Ok(record)
    }

    /// An array of like values. Nil is an empty one.
    pub(crate) fn list<T>(
        &mut self,
        what: &'static str,
        mut read: impl FnMut(&mut Self) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        let len = self.optional(|list| list.enter(what))?;
        (0..len.unwrap_or(0)).map(|_| read(self)).collect()
    }

    /// Steps into an array and gives its length. The caller must read exactly that many values.
    pub(crate) fn enter(&mut self, what: &'static str) -> Result<u32, Problem> {
        match self.peek() {
            Token::Array(len) => {
                Token::take(&mut self.rest);
                self.left = (self.left - 1).checked_add(len).ok_or(Problem::Malformed)?;
                Ok(len)
            }
            Token::Map(_) => Err(Problem::MapKeyed { what }),
            _ => Err(self.unexpected(what)),
        }
    }

    /// Steps into a union's `[tag, [fields]]`, up to the array of fields.
    pub(crate) fn union<S: Section<Value = i32>>(&mut self, what: &'static str, tags: &S) -> Result<S::Key, Problem> {
        let start = self.clone();
        if self.enter(what)? != 2 {
            return Err(start.unexpected(what));
        }
        self.tag(tags)
    }

    pub(crate) fn tag<S: Section<Value = i32>>(&mut self, tags: &S) -> Result<S::Key, Problem> {
        let tag = self.value("a union's tag")?;
        tags.find(|&known| known == tag).ok_or(Problem::UnknownTag { section: S::NAME, tag })
    }

    /// A member of an enum, in the profile's form.
    pub(crate) fn member<S: Section<Value = Member>>(
        &mut self,
        what: &'static str,
        members: &S,
    ) -> Result<S::Key, Problem> {
        let (token, start) = (self.peek(), self.upcoming());
        let found = || excerpt(scan::take_values(&mut { start }, 1).unwrap_or(start));
        let (key, member) = match (token, self.profile.enums) {
            (Token::Str(_), EnumForm::Strings) => {
                // .NET also takes an ordinal that is written as a string.
                let name = self.text(what)?;
                ("name", members.find(|member| member.name == name || name.parse() == Ok(member.ordinal)))
            }
            (Token::Int, EnumForm::Integers) => {
                let ordinal: i32 = self.value(what)?;
                ("ordinal", members.find(|member| member.ordinal == ordinal))
            }
            (Token::Str(_), EnumForm::Integers) => return Err(Problem::EnumForm { found: found(), form: "strings" }),
            (Token::Int, EnumForm::Strings) => return Err(Problem::EnumForm { found: found(), form: "integers" }),
            _ => return Err(self.unexpected(what)),
        };
        member.ok_or_else(|| Problem::UnknownMember { section: S::NAME, key, found: found() })
    }

    /// The error for the next value not being a `what`.
    pub(crate) fn unexpected(&self, what: &'static str) -> Problem {
        Problem::Unexpected { what, found: excerpt(self.clone().raw()) }
    }

    fn upcoming(&self) -> &'a [u8] {
        if self.left == 0 { NIL } else { self.rest }
    }
}
