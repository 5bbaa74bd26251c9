//! Evaluates a ValidatingAdmissionPolicy for one binding and one request.

use std::sync::OnceLock;

use plimsoll_cel::{Activation, Failure};
use plimsoll_core::diagnostic::{Code, Diagnostic, Path, Severity, Text};
use plimsoll_core::object::{Object, split_api_version};
use plimsoll_core::yaml::Node;

use super::expression::PolicyExpression;
use super::matching::{matches, selects};
use super::request::AdmissionRequest;
use super::text;

#[derive(Debug)]
pub struct AdmissionPolicy {
    name: Text,
    pub spec: Node,
    /// Compiled when the policy first matches something.
    expressions: OnceLock<Expressions>,
}

/// One for each item of the list of the same name.
#[derive(Debug)]
struct Expressions {
    match_conditions: Vec<PolicyExpression>,
    variables: Vec<PolicyExpression>,
    validations: Vec<PolicyExpression>,
    messages: Vec<PolicyExpression>,
    audit_annotations: Vec<PolicyExpression>,
}

/// One reason for which the policy denies a request.
struct Denial<'a> {
    message: String,
    field: Option<Path>,
    /// The expression, and its place in the policy.
    cause: (&'a PolicyExpression, &'a Node),
}

/// Whether the policy with this `spec` takes its parameters from objects of that kind.
pub fn takes(spec: &Node, object: &Object) -> bool {
    let kind = &spec["paramKind"];
    object.is(split_api_version(text(&kind["apiVersion"])).0, text(&kind["kind"]))
}

impl AdmissionPolicy {
    pub fn new(policy: &Object) -> Self {
        Self { name: policy.name().into(), spec: policy.node["spec"].clone(), expressions: OnceLock::new() }
    }

    pub fn check(&self, binding: &Object, request: &AdmissionRequest<'_>, is_valid: bool) -> Vec<Diagnostic> {
        let (constraints, spec) = (&self.spec["matchConstraints"], &binding.node["spec"]);
        let matched = matches(constraints, request).filter(|_| !constraints["resourceRules"].items().is_empty());
        let Some((matched, bound)) = matched.zip(matches(&spec["matchResources"], request)) else { return Vec::new() };
        let acts = |action: &str| spec["validationActions"].items().iter().any(|item| text(item) == action);
        let (denies, verdict) = match (acts("Deny"), acts("Warn")) {
            (true, _) => (true, "denies it"),
            (false, true) => (false, "warns of it"),
            (false, false) => return Vec::new(),
        };
        let parameters = self.parameters(&spec["paramRef"], request);
        if parameters.is_empty() {
            return Vec::from_iter(self.missing_parameters(binding));
        }
        let expressions = self.expressions.get_or_init(|| Expressions::of(&self.spec));
        let mut found = Vec::new();
        for denial in parameters.iter().flat_map(|it| self.denials(expressions, request, matched.version, it, is_valid))
        {
            let (cause, written) = denial.cause;
            let involved = || expressions.match_conditions.iter().chain(&expressions.variables).chain([cause]);
            let reads_namespace = request.assumes_namespace && involved().any(|it| it.reads_namespace);
            let doubt = if involved().any(|it| it.reads_user) {
                Some("that depends on who applies it".to_owned())
            } else if reads_namespace || matched.assumes_labels || bound.assumes_labels {
                request.namespace.map(|name| format!("that depends on the Namespace {name}; pass it with --schemas"))
            } else {
                (!request.has_schema)
                    .then(|| "that may depend on the defaults in its CRD; pass it with --schemas".into())
            };
            let severity = if denies && doubt.is_none() { Severity::Error } else { Severity::Warning };
            let message = format!("the policy {} {verdict}: {}", self.name, denial.message);
            let mut diagnostic = Diagnostic::new(severity, Code::AdmissionPolicy, message);
            diagnostic.field = denial.field;
            diagnostic.notes.extend(written.span().map(|span| format!("the expression is at {}", span.written())));
            diagnostic.notes.extend(doubt);
            found.push(diagnostic);
        }
        found
    }

    /// The policy is evaluated once for each. One that takes none is evaluated once, with null.
    fn parameters(&self, reference: &Node, request: &AdmissionRequest<'_>) -> Vec<Node> {
        if self.spec["paramKind"].is_null() || reference.is_null() {
            return vec![Node::default()];
        }
        let (catalog, name) = (request.catalog, text(&reference["name"]));
        let namespace = reference["namespace"].as_str().filter(|it| !it.is_empty()).or(request.namespace);
        let is_meant = |object: &Object| {
            let own = catalog.identity(object, Some(request.default_namespace)).namespace;
            // Without its CRD, a kind whose object names no namespace may well have none.
            let is_unsure =
                object.namespace().is_none() && catalog.namespaced(object.api_version(), object.kind()).is_none();
            takes(&self.spec, object)
                && (own.is_none() || is_unsure || own.as_deref() == namespace)
                && (name.is_empty() || name == object.name())
                && selects(&reference["selector"], &object.metadata()["labels"])
        };
        let meant = catalog.admission().others.values().filter(|object| is_meant(object));
        meant.map(|object| catalog.defaulted(object).node).collect()
    }

    /// They may be in the cluster, so this is not sure to be refused.
    fn missing_parameters(&self, binding: &Object) -> Option<Diagnostic> {
        let denies =
            text(&binding.node["spec"]["paramRef"]["parameterNotFoundAction"]) != "Allow" && self.fails_closed();
        let (kind, binding) = (text(&self.spec["paramKind"]["kind"]), binding.name());
        let message =
            format!("the policy {} denies it, unless the cluster has the {kind} that {binding} names", self.name);
        denies.then(|| Diagnostic::warning(Code::AdmissionPolicy, message).help("pass those parameters with --schemas"))
    }

    fn fails_closed(&self) -> bool {
        text(&self.spec["failurePolicy"]) != "Ignore"
    }

    fn denials<'p>(
        &'p self,
        expressions: &'p Expressions,
        request: &AdmissionRequest<'_>,
        version: &str,
        parameters: &Node,
        is_valid: bool,
    ) -> Vec<Denial<'p>> {
        let (object, old, attributes) = request.inputs(version);
        let inputs = [
            ("object", &*object),
            ("oldObject", &*old),
            ("params", parameters),
            ("request", &attributes),
            ("namespaceObject", &request.namespace_object),
        ];
        let mut activation = Activation::new(inputs, request.catalog.version());
        for (variable, item) in expressions.variables.iter().zip(self.spec["variables"].items()) {
            variable.program.iter().for_each(|program| activation.define(text(&item["name"]), program));
        }
        let is_secret = request.manifest.is_secret();
        let is_sure = is_valid && self.fails_closed() && expressions.variables.iter().all(|it| it.program.is_some());
        let failed = |failure: Failure, field: Option<Path>, cause: (&'p PolicyExpression, &'p Node)| {
            let reason = if is_secret { String::new() } else { format!(" ({failure})") };
            let message = format!("an expression cannot be evaluated{reason}");
            (is_sure && failure != Failure::WorkLimit).then_some(Denial { message, field, cause })
        };

        // A condition that is false wins over one that fails.
        let mut broken = None;
        for (condition, item) in expressions.match_conditions.iter().zip(self.spec["matchConditions"].items()) {
            match condition.program.as_ref().map(|program| activation.condition(program)) {
                Some(Ok(true)) => {}
                Some(Err(failure)) => {
                    broken = Some(failed(failure, activation.last_read_in(&object), (condition, &item["expression"])));
                }
                Some(Ok(false)) | None => return Vec::new(),
            }
        }
        if let Some(denial) = broken {
            return Vec::from_iter(denial);
        }

        let mut denials = Vec::new();
        let validations =
            expressions.validations.iter().zip(&expressions.messages).zip(self.spec["validations"].items());
        for ((validation, message), item) in validations {
            let Some(program) = &validation.program else { continue };
            let result = activation.condition(program);
            if result == Ok(true) {
                continue;
            }
            let (field, cause) = (activation.last_read_in(&object), (validation, &item["expression"]));
            if let Err(failure) = result {
                denials.extend(failed(failure, field, cause));
                continue;
            }
            // It might quote the Secret's data.
            let program = message.program.as_ref().filter(|_| !is_secret);
            let computed =
                program.and_then(|program| activation.text(program).ok()?).filter(|it| !it.trim().contains('\n'));
            let expression = Vec::from_iter(text(&item["expression"]).split_whitespace()).join(" ");
            let messages = [computed.as_deref().unwrap_or_default(), text(&item["message"])];
            let message = messages.into_iter().map(str::trim).find(|message| !message.is_empty());
            denials.push(Denial {
                message: message.map_or_else(|| format!("`{expression}` is false"), str::to_owned),
                field,
                cause,
            });
        }
        for (annotation, item) in expressions.audit_annotations.iter().zip(self.spec["auditAnnotations"].items()) {
            if let Some(Err(failure)) = annotation.program.as_ref().map(|program| activation.text(program)) {
                denials.extend(failed(
                    failure,
                    activation.last_read_in(&object),
                    (annotation, &item["valueExpression"]),
                ));
            }
        }
        denials
    }
}

impl Expressions {
    fn of(spec: &Node) -> Self {
        let all =
            |list: &str, key: &str| spec[list].items().iter().map(|item| PolicyExpression::of(&item[key])).collect();
        Self {
            match_conditions: all("matchConditions", "expression"),
            variables: all("variables", "expression"),
            validations: all("validations", "expression"),
            messages: all("validations", "messageExpression"),
            audit_annotations: all("auditAnnotations", "valueExpression"),
        }
    }
}
