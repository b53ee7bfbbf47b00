use crate::{CandidateVerdict, ExpirationVerdict, Input, RepairVerdict, Value};

/// A hook under which a pool lists a plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Hook {
    Repair,
    Expiration,
    Candidate,
}

impl Hook {
    /// Its name in a pool.
    pub fn name(self) -> &'static str {
        match self {
            Hook::Repair => "repair",
            Hook::Expiration => "expiration",
            Hook::Candidate => "candidate",
        }
    }
}

/// A part of the input that a plugin gets only by asking, since each change of it costs a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// [`Input::now`], and so a call every minute.
    Clock,
    /// [`Input::pods`].
    Pods,
}

/// Gives a node's verdicts, or says why it cannot.
pub type HookFn<V> = fn(&Input) -> Result<Vec<V>, String>;

/// Gives a message for each fault in the settings that a pool gives for a hook.
pub type ValidateFn = fn(Hook, &Value) -> Vec<String>;

/// A plugin's manifest and its hooks, for [`export!`](crate::export).
#[derive(Clone, Copy, Default)]
#[must_use]
pub struct Plugin {
    version: &'static str,
    needs: &'static [Need],
    conditions: &'static [&'static str],
    repair: Option<HookFn<RepairVerdict>>,
    expiration: Option<HookFn<ExpirationVerdict>>,
    candidate: Option<HookFn<CandidateVerdict>>,
    validate: Option<ValidateFn>,
}

impl Plugin {
    /// A plugin of that version, such as `1.4.0`, with no hooks yet.
    pub fn new(version: &'static str) -> Self {
        Self {
            version,
            ..Self::default()
        }
    }

    /// Asks for more input.
    pub fn needs(self, needs: &'static [Need]) -> Self {
        Self { needs, ..self }
    }

    /// States the only conditions that its repair verdicts name, and so the only
    /// ones whose fallbacks its failure drops.
    pub fn conditions(self, conditions: &'static [&'static str]) -> Self {
        Self { conditions, ..self }
    }

    /// Serves the repair hook.
    pub fn repair(self, hook: HookFn<RepairVerdict>) -> Self {
        Self {
            repair: Some(hook),
            ..self
        }
    }

    /// Serves the expiration hook.
    pub fn expiration(self, hook: HookFn<ExpirationVerdict>) -> Self {
        Self {
            expiration: Some(hook),
            ..self
        }
    }

    /// Serves the candidate hook.
    pub fn candidate(self, hook: HookFn<CandidateVerdict>) -> Self {
        Self {
            candidate: Some(hook),
            ..self
        }
    }

    /// Checks a pool's settings before any other hook is given them.
    pub fn validate(self, hook: ValidateFn) -> Self {
        Self {
            validate: Some(hook),
            ..self
        }
    }

    pub(crate) fn manifest(&self) -> Value {
        let hooks = [
            self.repair.map(|_| Hook::Repair.name()),
            self.expiration.map(|_| Hook::Expiration.name()),
            self.candidate.map(|_| Hook::Candidate.name()),
            self.validate.map(|_| "validate"),
        ];
        let needs = self.needs.iter().map(|need| match need {
            Need::Clock => "clock",
            Need::Pods => "pods",
        });
        Value::object([
            ("abi", 1.into()),
            ("version", self.version.into()),
            ("hooks", hooks.into_iter().flatten().collect()),
            ("needs", needs.collect()),
            ("conditions", self.conditions.iter().copied().collect()),
        ])
    }

    /// Answers for a hook, or for validate if there is none.
    pub(crate) fn reply(&self, hook: Option<Hook>, input: &str) -> Value {
        let result = input.parse().and_then(|input| match hook {
            Some(Hook::Repair) => decide(self.repair, input),
            Some(Hook::Expiration) => decide(self.expiration, input),
            Some(Hook::Candidate) => decide(self.candidate, input),
            None => self.faults(&input),
        });
        match result {
            Ok(result) => Value::object([("result", result)]),
            Err(message) => Value::object([("error", Value::String(message))]),
        }
    }

    fn faults(&self, input: &Value) -> Result<Value, String> {
        let hook = [Hook::Repair, Hook::Expiration, Hook::Candidate]
            .into_iter()
            .find(|hook| input.get("hook").as_str() == Some(hook.name()))
            .ok_or("the hook is unknown")?;
        let validate = self.validate.ok_or(NOT_SERVED)?;
        Ok(validate(hook, input.get("settings"))
            .into_iter()
            .map(Value::String)
            .collect())
    }
}

const NOT_SERVED: &str = "the plugin does not serve this hook";

fn decide<V: Into<Value>>(hook: Option<HookFn<V>>, input: Value) -> Result<Value, String> {
    Ok(hook.ok_or(NOT_SERVED)?(&input.into())?
        .into_iter()
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plugin() -> Plugin {
        Plugin::new("1.2.3")
            .needs(&[Need::Clock])
            .repair(|input| match input.node.name.as_str() {
                "" => Err("no \"name\"".into()),
                name => Ok(vec![RepairVerdict::ignore(name)]),
            })
    }

    #[test]
    fn the_manifest_lists_the_hooks_that_are_served() {
        assert_eq!(
            plugin().manifest().to_string(),
            r#"{"abi":1,"conditions":[],"hooks":["repair"],"needs":["clock"],"version":"1.2.3"}"#
        );
    }

    #[test]
    fn fields_of_a_later_release_are_passed_over() {
        let reply = plugin().reply(
            Some(Hook::Repair),
            r#"{"node": {"name": "n1", "new": [{}]}, "new": 1}"#,
        );
        assert_eq!(
            reply.get("result").as_array().unwrap()[0]
                .get("condition")
                .as_str(),
            Some("n1")
        );
    }

    #[test]
    fn an_error_is_passed_on() {
        assert_eq!(
            plugin()
                .reply(Some(Hook::Repair), "{}")
                .get("error")
                .as_str(),
            Some("no \"name\"")
        );
    }
}
