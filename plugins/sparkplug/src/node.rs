//! One edge node's session: its births, data and deaths, and those of its devices.

use std::{collections::BTreeMap, rc::Rc, time::Duration};

use bulkhead_sdk::mqtt::{Origin, Rebirth};
use bulkhead_sdk::recorder::{Reading, Recorder, Role};
use bulkhead_sdk::{prelude::*, report};

use crate::BROKER;
use crate::metrics::{Around, Reader, Table, instant};
use crate::payload::Payload;
use crate::sequence::{Sequence, Step};
use crate::topic::{Topic, Verb};

/// What a node or a device takes, beside its name and metrics.
const OVERHEAD: usize = 256;
/// How far a node's clock may be behind the host's before that is worth a word.
const CLOCK_SLACK: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Node {
    /// By device, and the node's own under `None`.
    members: BTreeMap<Option<String>, Member>,
    birth_number: Option<u64>,
    sequence: Sequence,
    /// Whether something was missed that only a new birth brings back.
    wants_rebirth: bool,
    /// When some of its metrics were last marked as stale.
    stale_at: Option<Ticks>,
    /// The sum of its members' sizes.
    bytes: usize,
}

#[derive(Default)]
struct Member {
    table: Table,
    is_born: bool,
}

/// When and how a message came.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub(crate) time: Ticks,
    pub(crate) origin: Origin,
}

impl Node {
    pub(crate) fn new(stale_at: Option<Ticks>) -> Self {
        Self { stale_at, ..Self::default() }
    }

    /// Whether it has given no metric yet.
    pub(crate) fn is_unknown(&self) -> bool {
        self.members.is_empty() && self.stale_at.is_none()
    }

    pub(crate) fn memory_size(&self) -> usize {
        OVERHEAD + self.bytes
    }

    pub(crate) fn take(&mut self, topic: Topic<'_>, payload: &Payload, arrival: Arrival, recorder: &mut Recorder) {
        match (topic.verb, topic.device) {
            (Verb::Death, _) if arrival.origin == Origin::Retained => {}
            _ if arrival.origin == Origin::Retained => self.replay(topic, payload, arrival, recorder),
            (Verb::Death, None) => self.node_death(payload, arrival, recorder),
            (Verb::Birth, None) => {
                let former = self.end_session();
                self.birth_number = payload.birth_number();
                self.sequence.advance(payload.seq);
                self.birth(topic, payload, arrival, former, recorder);
            }
            (Verb::Birth, Some(_)) => {
                self.check_sequence(topic, payload);
                let former = Vec::from_iter(self.remove(topic));
                self.birth(topic, payload, arrival, former, recorder);
            }
            (Verb::Data, _) => {
                self.check_sequence(topic, payload);
                self.data(topic, payload, arrival, recorder);
            }
            (Verb::Death, Some(_)) => {
                self.check_sequence(topic, payload);
                let device = self.remove(topic);
                self.bury(device, instant(payload.timestamp).unwrap_or(arrival.time), recorder);
            }
        }
    }

    /// Takes note of a message that could not be read. Its topic still says what it was.
    pub(crate) fn take_unreadable(&mut self, topic: Topic<'_>, arrival: Arrival, recorder: &mut Recorder) {
        match (topic.verb, topic.device) {
            _ if arrival.origin == Origin::Retained => {}
            (Verb::Birth | Verb::Death, None) => self.die(arrival.time, recorder),
            (Verb::Birth | Verb::Death, Some(_)) => {
                let device = self.remove(topic);
                self.bury(device, arrival.time, recorder);
            }
            (Verb::Data, _) => {}
        }
    }

    pub(crate) fn die(&mut self, time: Ticks, recorder: &mut Recorder) {
        let members = self.end_session();
        self.bury(members, time, recorder);
    }

    fn end_session(&mut self) -> Vec<Member> {
        std::mem::replace(self, Self::new(self.stale_at)).members.into_values().collect()
    }

    /// A death is the node's will, which may come after its next birth, and whose own time is that of its connecting.
    fn node_death(&mut self, payload: &Payload, arrival: Arrival, recorder: &mut Recorder) {
        let is_of_another_session =
            self.birth_number.zip(payload.birth_number()).is_some_and(|(born, died)| born != died);
        if !is_of_another_session {
            self.die(arrival.time, recorder);
        }
    }

    /// The metrics of the `former` members are stale, unless this birth has them too.
    fn birth(
        &mut self,
        topic: Topic<'_>,
        payload: &Payload,
        arrival: Arrival,
        former: Vec<Member>,
        recorder: &mut Recorder,
    ) {
        let born_at = instant(payload.timestamp).unwrap_or(arrival.time);
        if self.stale_at.is_some_and(|stale_at| born_at + CLOCK_SLACK < stale_at) {
            let problem =
                "its birth is dated before its death, so its history shows it as stale for too long; set its clock";
            report(topic.text, problem, 0);
        }
        let mut member = Member { is_born: true, ..Member::default() };
        let (readings, nameless) = read(topic, payload, arrival, &mut member.table, recorder);
        if nameless > 0 {
            report(topic.text, "its birth has metrics without a name; mend the publisher", nameless);
        }
        for (series, mut reading) in readings {
            // A metric may bear the time of its last change, which would leave it stale in its history.
            let is_before_gap = self.stale_at.is_some_and(|stale_at| reading.time <= stale_at && stale_at < born_at);
            if is_before_gap && reading.role == Role::Current {
                recorder.add(&series, reading.clone().with_role(Role::Historical));
                reading.time = born_at;
            }
            recorder.add(&series, reading);
        }
        // A tick before, so that a device which is born again in the same millisecond is not stale.
        for (series, stale) in former.into_iter().flat_map(|former| former.table.into_stale(Ticks(born_at.0 - 1))) {
            if !member.table.has_alive(&series) {
                self.stale_at = self.stale_at.max(Some(Ticks(born_at.0 - 1)));
                recorder.add(&series, stale);
            }
        }
        self.insert(topic, member);
    }

    fn bury(&mut self, members: impl IntoIterator<Item = Member>, time: Ticks, recorder: &mut Recorder) {
        for (series, stale) in members.into_iter().flat_map(|member| member.table.into_stale(time)) {
            self.stale_at = Some(time);
            recorder.add(&series, stale);
        }
    }

    /// Sparkplug retains nothing, but some nodes do. Such a birth is their latest, so it explains their aliases. Its
    /// values are history, and are kept only if it dates them.
    fn replay(&mut self, topic: Topic<'_>, payload: &Payload, arrival: Arrival, recorder: &mut Recorder) {
        let mut member = self.remove(topic).unwrap_or_default();
        let mut unused = Table::default();
        let table = if topic.verb == Verb::Birth && member.is_born { &mut unused } else { &mut member.table };
        let (readings, mut dropped) = read(topic, payload, arrival, table, recorder);
        for (series, reading) in readings {
            if reading.time == arrival.time || reading.role == Role::Transient {
                dropped += 1;
            } else {
                recorder.add(&series, reading.with_role(Role::Historical));
            }
        }
        if dropped > 0 {
            report(topic.text, "it is retained, so its age is unknown; have the node publish without retain", dropped);
        }
        member.is_born |= topic.verb == Verb::Birth;
        self.insert(topic, member);
    }

    fn data(&mut self, topic: Topic<'_>, payload: &Payload, arrival: Arrival, recorder: &mut Recorder) {
        let mut member = self.remove(topic).unwrap_or_default();
        let (readings, unresolved) = read(topic, payload, arrival, &mut member.table, recorder);
        readings.into_iter().for_each(|(series, reading)| recorder.add(&series, reading));
        let cause = match (member.is_born, unresolved) {
            (true, 0) => None,
            (true, _) => Some("its birth does not tell which metrics its aliases stand for, so they are dropped"),
            (false, 0) => Some("its birth was missed, so only the metrics that change are known"),
            (false, _) => Some("its birth was missed, so the names and types behind its aliases are unknown"),
        };
        self.insert(topic, member);
        match cause {
            Some(cause) => report(topic.text, &format!("{cause}; {}", self.ask_for_rebirth(topic)), unresolved),
            None if self.wants_rebirth => _ = self.ask_for_rebirth(topic),
            None => {}
        }
    }

    fn check_sequence(&mut self, topic: Topic<'_>, payload: &Payload) {
        let step = self.sequence.advance(payload.seq);
        // A grant that leaves out some of the node's topics leaves out their numbers too.
        let hears_all = || topic.numbered_filters().iter().all(|filter| BROKER.covers(filter) == Ok(true));
        let loss = match step {
            Step::Unbroken => return,
            _ if !hears_all() => return,
            Step::Gap(lost) => format!("a gap in its sequence numbers shows that {lost} messages were lost"),
            Step::Restart => {
                for member in self.members.values_mut() {
                    member.is_born = false;
                    member.table.forget_birth();
                }
                "a gap in its sequence numbers shows that messages were lost, likely with a new birth".into()
            }
        };
        let problem = format!("{loss}, so some values may be out of date; {}", self.ask_for_rebirth(topic));
        report(topic.text, &problem, 0);
    }

    /// Says what mends the lack of a birth.
    fn ask_for_rebirth(&mut self, topic: Topic<'_>) -> &'static str {
        let answer = BROKER.request_rebirth(topic.group, topic.node);
        self.wants_rebirth = answer == Ok(Rebirth::TooSoon);
        match answer {
            Ok(Rebirth::Requested | Rebirth::TooSoon) => "the node is being asked for a rebirth",
            Ok(Rebirth::NotGranted) | Err(_) => {
                "restart the node, or set rebirth = true in the grant to have it asked for its birth"
            }
        }
    }

    fn insert(&mut self, topic: Topic<'_>, member: Member) {
        self.bytes += member.memory_size(topic);
        self.members.insert(topic.device.map(Into::into), member);
    }

    fn remove(&mut self, topic: Topic<'_>) -> Option<Member> {
        let member = self.members.remove(&topic.device.map(Into::into))?;
        self.bytes -= member.memory_size(topic);
        Some(member)
    }
}

impl Member {
    fn memory_size(&self, topic: Topic<'_>) -> usize {
        OVERHEAD + topic.device.map_or(0, str::len) + self.table.bytes
    }
}

/// A message's metrics, oldest first, and the number of those that only a birth could explain.
fn read(
    topic: Topic<'_>,
    payload: &Payload,
    arrival: Arrival,
    table: &mut Table,
    recorder: &mut Recorder,
) -> (Vec<(Rc<str>, Reading)>, u64) {
    let sent = instant(payload.timestamp);
    let around = Around {
        time: sent.unwrap_or(arrival.time),
        is_misdated: sent.is_none() && arrival.origin != Origin::Live,
        quality: GOOD,
        role: Role::Current,
        depth: 0,
    };
    let mut reader = Reader::new(table, recorder, topic.verb == Verb::Birth);
    reader.read(&topic.path(), &payload.metrics, around);
    reader.readings.sort_by_key(|(_, reading)| reading.time);
    (reader.readings, reader.unresolved)
}
