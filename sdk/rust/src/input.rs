use std::collections::BTreeMap;

use crate::Value;

/// All that a hook knows. Later releases add fields, so end a literal of any of
/// these types with `..Default::default()`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Input {
    /// The node that the hook is asked about.
    pub node: Node,
    /// The pool that holds it.
    pub pool: Pool,
    /// The object that the pool gives this plugin on this hook.
    pub settings: Value,
    /// Given to the candidate hook only.
    pub usage: Option<Usage>,
    /// Given only with [`Need::Pods`](crate::Need::Pods).
    pub pods: Option<Vec<Pod>>,
    /// Given only with [`Need::Clock`](crate::Need::Clock), rounded down to the minute.
    pub now: Option<i64>,
}

/// A Kubernetes node, less its heartbeats and Tenure's own marks.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Node {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    /// The instance's launch, where that is known and earlier than the Node's creation.
    pub created_at: i64,
    pub instance_type: String,
    pub zone: String,
    pub capacity_type: String,
    pub kubelet_version: String,
    pub os_image: String,
    pub kernel_version: String,
    pub conditions: Vec<Condition>,
    /// When Tenure recently rebooted the node.
    pub reboots: Vec<i64>,
}

/// One of a node's conditions.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Condition {
    /// Its type, such as `Ready`.
    pub kind: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    pub reason: String,
    pub message: String,
    /// When the present episode began.
    pub since: i64,
}

/// One of a node's taints.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

/// A TenurePool.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Pool {
    pub name: String,
    pub provider: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// Only if the pool states one.
    pub grace_period_seconds: Option<i64>,
}

/// The sums of a node's pods, in cores for `cpu` and bytes for `memory`.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Usage {
    pub requested: BTreeMap<String, f64>,
    pub allocatable: BTreeMap<String, f64>,
    pub pods: i64,
    /// When a pod last came or went.
    pub last_pod_change_at: i64,
}

/// A pod on the node.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// The kind of its controller, or empty if it has none.
    pub owner_kind: String,
    pub phase: String,
    pub priority: i64,
    /// `None` until the pod has started.
    pub started_at: Option<i64>,
}

/// Takes an object apart. Members that it is not asked for are those of a later release.
struct Members(BTreeMap<String, Value>);

impl Members {
    fn of(value: Value) -> Self {
        Self(if let Value::Object(members) = value {
            members
        } else {
            BTreeMap::new()
        })
    }

    fn take(&mut self, name: &str) -> Value {
        self.0.remove(name).unwrap_or_default()
    }

    fn text(&mut self, name: &str) -> String {
        text(self.take(name))
    }

    fn integer(&mut self, name: &str) -> i64 {
        self.take(name).as_i64().unwrap_or_default()
    }

    fn map<T>(&mut self, name: &str, read: fn(Value) -> T) -> BTreeMap<String, T> {
        Self::of(self.take(name))
            .0
            .into_iter()
            .map(|(key, value)| (key, read(value)))
            .collect()
    }

    fn list<T>(&mut self, name: &str, read: fn(Value) -> T) -> Option<Vec<T>> {
        let Value::Array(items) = self.take(name) else {
            return None;
        };
        Some(items.into_iter().map(read).collect())
    }
}

fn text(value: Value) -> String {
    if let Value::String(text) = value {
        text
    } else {
        String::new()
    }
}

impl From<Value> for Input {
    fn from(value: Value) -> Self {
        let mut m = Members::of(value);
        Input {
            node: node(m.take("node")),
            pool: pool(m.take("pool")),
            settings: m.take("settings"),
            usage: m.0.remove("usage").map(usage),
            pods: m.list("pods", pod),
            now: m.take("now").as_i64(),
        }
    }
}

fn node(value: Value) -> Node {
    let mut m = Members::of(value);
    Node {
        name: m.text("name"),
        labels: m.map("labels", text),
        annotations: m.map("annotations", text),
        taints: m.list("taints", taint).unwrap_or_default(),
        created_at: m.integer("createdAt"),
        instance_type: m.text("instanceType"),
        zone: m.text("zone"),
        capacity_type: m.text("capacityType"),
        kubelet_version: m.text("kubeletVersion"),
        os_image: m.text("osImage"),
        kernel_version: m.text("kernelVersion"),
        conditions: m.list("conditions", condition).unwrap_or_default(),
        reboots: m
            .list("reboots", |time| time.as_i64().unwrap_or_default())
            .unwrap_or_default(),
    }
}

fn condition(value: Value) -> Condition {
    let mut m = Members::of(value);
    Condition {
        kind: m.text("type"),
        status: m.text("status"),
        reason: m.text("reason"),
        message: m.text("message"),
        since: m.integer("since"),
    }
}

fn taint(value: Value) -> Taint {
    let mut m = Members::of(value);
    Taint {
        key: m.text("key"),
        value: m.text("value"),
        effect: m.text("effect"),
    }
}

fn pool(value: Value) -> Pool {
    let mut m = Members::of(value);
    Pool {
        name: m.text("name"),
        provider: m.text("provider"),
        labels: m.map("labels", text),
        annotations: m.map("annotations", text),
        grace_period_seconds: m.take("gracePeriodSeconds").as_i64(),
    }
}

fn usage(value: Value) -> Usage {
    let mut m = Members::of(value);
    let amount = |value: Value| value.as_f64().unwrap_or_default();
    Usage {
        requested: m.map("requested", amount),
        allocatable: m.map("allocatable", amount),
        pods: m.integer("pods"),
        last_pod_change_at: m.integer("lastPodChangeAt"),
    }
}

fn pod(value: Value) -> Pod {
    let mut m = Members::of(value);
    Pod {
        namespace: m.text("namespace"),
        name: m.text("name"),
        labels: m.map("labels", text),
        annotations: m.map("annotations", text),
        owner_kind: m.text("ownerKind"),
        phase: m.text("phase"),
        priority: m.integer("priority"),
        started_at: m.take("startedAt").as_i64(),
    }
}
