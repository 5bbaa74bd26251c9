//! The CEL expressions of a ValidatingAdmissionPolicy.

use plimsoll_cel::{CompileError, ErrorKind, Program};
use plimsoll_core::diagnostic::{Diagnostic, Path, Severity};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;

use super::{GROUP, POLICY, text};

const NAMES: [&str; 6] = ["object", "oldObject", "params", "request", "namespaceObject", "authorizer"];

/// Where a policy's `spec` has expressions: a list, and the key in its items.
const PLACES: [(&str, &str); 5] = [
    ("matchConditions", "expression"),
    ("variables", "expression"),
    ("validations", "expression"),
    ("validations", "messageExpression"),
    ("auditAnnotations", "valueExpression"),
];

/// How the names of Kubernetes' own components start. Nobody deploys as one of these.
const COMPONENTS: [&str; 5] = [
    "system:node",
    "system:kube-",
    "system:apiserver",
    "system:serviceaccount:kube-system:",
    "system:serviceaccounts:kube-system",
];

/// The fields whose contents differ from one client to the next.
const OF_THE_CLIENT: [&str; 3] = ["managedFields", "fieldManager", "fieldValidation"];

#[derive(Debug)]
pub struct PolicyExpression {
    /// `None` if it cannot be evaluated here: it is missing or wrong, or it asks the `authorizer`.
    pub program: Option<Program>,
    /// Its result may depend on who sends the request.
    pub reads_user: bool,
    pub reads_namespace: bool,
}

impl PolicyExpression {
    pub fn of(node: &Node) -> Self {
        let source = text(node);
        let mut literals = source.split(['\'', '"']).skip(1).step_by(2).peekable();
        let names_only_components = literals.peek().is_some()
            && !source.contains("params")
            && !source.contains("variables")
            && literals.all(|literal| COMPONENTS.iter().any(|start| literal.starts_with(start)));
        Self {
            program: compile(source).and_then(Result::ok),
            reads_user: (source.contains("userInfo") && !names_only_components)
                || OF_THE_CLIENT.iter().any(|field| source.contains(field)),
            reads_namespace: source.contains("namespaceObject"),
        }
    }
}

fn compile(source: &str) -> Option<Result<Program, CompileError>> {
    let is_offline = !source.contains("authorizer.") && !source.contains("authorizer\n");
    (is_offline && !source.trim().is_empty()).then(|| Program::over(source, &NAMES))
}

/// The expressions of a policy that the server would not compile. It may know functions that we do not.
pub fn lint(object: &Object) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for (list, key) in PLACES.into_iter().filter(|_| object.is(GROUP, POLICY)) {
        for (index, item) in object.node["spec"][list].items().iter().enumerate() {
            let Some(Err(error)) = compile(text(&item[key])) else { continue };
            let mut diagnostic =
                error.diagnostic(&item[key]).field(Path::from_iter(["spec", list]).join(index).join(key));
            if matches!(error.kind, ErrorKind::UnknownFunction | ErrorKind::Limit) {
                diagnostic.severity = Severity::Warning;
                diagnostic.notes.push("objects are not checked against this expression".into());
            }
            found.push(diagnostic);
        }
    }
    found
}
