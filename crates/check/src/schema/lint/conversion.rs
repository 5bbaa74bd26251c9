//! Lints `spec.conversion`.

use plimsoll_core::diagnostic::Path;
use plimsoll_core::object::Naming;

use super::{Lint, Presence};

impl Lint<'_> {
    pub(super) fn conversion(&mut self) {
        let path = Path::parse("spec.conversion");
        let Some(conversion) = self.get(&path) else { return };
        self.choice(&path.join("strategy"), &["None", "Webhook"], Presence::Required);
        let webhook = path.join("webhook");
        let (client, reviews) = (webhook.join("clientConfig"), webhook.join("conversionReviewVersions"));
        if conversion["strategy"].as_str() != Some("Webhook") {
            if self.get(&client).is_some() || !self.each(&reviews).is_empty() {
                self.refuse(webhook, "needs `strategy: Webhook`", "set the strategy, or remove the webhook");
            }
            return;
        }

        let mut versions = Vec::new();
        for path in self.each(&reviews) {
            let version = self.name(&path, Naming::LetterLabel, Presence::Required);
            if versions.contains(&version) {
                self.refuse(path, "repeats an earlier version", "");
            } else {
                versions.push(version);
            }
        }
        if !versions.iter().any(|version| matches!(version, Some("v1" | "v1beta1"))) {
            self.refuse(reviews, "must include v1 or v1beta1", "write `conversionReviewVersions: [v1]`");
        }

        match (self.get(&client.join("url")), self.get(&client.join("service"))) {
            (Some(_), None) => self.webhook_url(client.join("url")),
            (None, Some(_)) => self.webhook_service(&client.join("service")),
            _ => self.refuse(client, "needs exactly one of url and service", ""),
        }
    }

    fn webhook_url(&mut self, path: Path) {
        let Some(text) = self.text(&path, Presence::Required) else { return };
        let is_plain = |url: url::Url| {
            let extras = [Some(url.username()), url.password(), url.query(), url.fragment()];
            url.scheme() == "https" && extras.into_iter().flatten().all(str::is_empty)
        };
        if !url::Url::parse(text).is_ok_and(is_plain) {
            self.refuse(path, "must be an https URL with no user, query or fragment", "");
        }
    }

    fn webhook_service(&mut self, service: &Path) {
        self.text(&service.join("name"), Presence::Required);
        self.text(&service.join("namespace"), Presence::Required);
        let port = self.get(&service.join("port")).and_then(|port| port.as_i64());
        if port.is_some_and(|port| !(1..=65535).contains(&port)) {
            self.refuse(service.join("port"), "must be between 1 and 65535", "");
        }
        let is_path = |text: &str| {
            let steps = text.strip_prefix('/').map(|rest| rest.split_terminator('/'));
            steps.is_some_and(|mut steps| steps.all(|step| Naming::Subdomain.accepts(step)))
        };
        if self.text(&service.join("path"), Presence::Optional).is_some_and(|text| !is_path(text)) {
            self.refuse(service.join("path"), "must start with `/` and have only lower-case names as steps", "");
        }
    }
}
