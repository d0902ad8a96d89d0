//! Adds up one session's requests, so that each counts once and has the best price that is known.

use std::collections::{BTreeMap, HashMap};

use super::prices::plain_name;
use super::{Cost, Prices, Report, Request, Tokens};

#[derive(Default)]
pub struct Tally {
    requests: HashMap<String, Request>,
    bills: BTreeMap<String, Request>,
    pub is_subscription: bool,
}

impl Tally {
    pub fn add(&mut self, report: Report) {
        match report {
            Report::Subscribed => self.is_subscription = true,
            Report::Billed(bill) => drop(self.bills.insert(bill.id.clone(), bill)),
            Report::Used(request) => {
                // A request may be reported again as its answer grows.
                let known = self
                    .requests
                    .entry(request.id.clone())
                    .or_insert(request.clone());
                known.tokens = known.tokens.combine(request.tokens, u64::max);
                known.dollars = request.dollars.or(known.dollars);
            }
        }
    }

    /// Returns the requests, oldest first, with the agent's own sums shared out among them.
    pub fn requests(&self, prices: Prices) -> Vec<Request> {
        let mut requests: Vec<_> = self.requests.values().cloned().collect();
        requests.sort_by(|a, b| (a.time, &a.id).cmp(&(b.time, &b.id)));
        for bill in self.bills_by_model() {
            let covered = cover(&bill, &mut requests);
            if let Some(dollars) = bill.dollars {
                share_out(dollars, &covered, &mut requests, prices);
            }
        }
        requests
    }

    /// Returns the tokens of each model, and what they all cost.
    pub fn sum(&self, prices: Prices) -> (BTreeMap<String, (Tokens, Cost)>, Cost) {
        let mut models = BTreeMap::<String, (Tokens, Cost)>::new();
        let mut total = Cost::default();
        for request in self.requests(prices) {
            let cost = request.cost(prices);
            total = total.plus(cost);
            let model = models.entry(request.model).or_default();
            *model = (model.0.plus(request.tokens), model.1.plus(cost));
        }
        total.is_estimate |= self.is_subscription && total.cost_usd.is_some();
        (models, total)
    }

    /// Joins the bills for each model. An agent that gives those also gives a sum for all models,
    /// which then says nothing new.
    fn bills_by_model(&self) -> Vec<Request> {
        let mut joined = BTreeMap::<String, Request>::new();
        for bill in self.bills.values() {
            let join = |sum: &mut Request| {
                sum.time = sum.time.max(bill.time);
                sum.tokens = sum.tokens.plus(bill.tokens);
                sum.dollars = sum.dollars.zip(bill.dollars).map(|(a, b)| a + b);
            };
            joined
                .entry(plain_name(&bill.model))
                .and_modify(join)
                .or_insert(bill.clone());
        }
        if joined.len() > 1 {
            joined.remove("");
        }
        joined.into_values().collect()
    }
}

impl Request {
    pub fn cost(&self, prices: Prices) -> Cost {
        let is_long = self.dollars.is_none() && prices.is_long(&self.model, self.tokens);
        prices.cost(&self.model, self.tokens, is_long, self.dollars)
    }
}

/// Returns the places of the requests that a bill is for. If it has tokens that those lack, they are
/// added as one more request.
fn cover(bill: &Request, requests: &mut Vec<Request>) -> Vec<usize> {
    let model = plain_name(&bill.model);
    let mut left = bill.tokens;
    let mut covered = Vec::new();
    for (place, request) in requests.iter().enumerate() {
        let fits = left.combine(request.tokens, u64::max).total() == left.total();
        if model.is_empty() || plain_name(&request.model) == model && fits {
            covered.extend((!model.is_empty() || request.time <= bill.time).then_some(place));
            left = left.combine(request.tokens, u64::saturating_sub);
        }
    }
    // Some agents give their dollars just before the tokens that those are for.
    if covered.is_empty() && model.is_empty() {
        covered.extend(0..requests.len());
    }
    if covered.is_empty() || left.total() > 0 {
        covered.push(requests.len());
        requests.push(Request {
            tokens: left,
            dollars: None,
            ..bill.clone()
        });
    }
    covered
}

/// Each request's share goes by its list price if all have one, and else by its tokens.
fn share_out(dollars: f64, covered: &[usize], requests: &mut [Request], prices: Prices) {
    let each = || covered.iter().map(|&place| &requests[place]);
    let listed = each().map(|request| request.cost(prices).cost_usd.filter(|&cost| cost > 0.0));
    let by_tokens = || {
        each()
            .map(|request| request.tokens.total().max(1) as f64)
            .collect()
    };
    let weights: Vec<f64> = listed.collect::<Option<_>>().unwrap_or_else(by_tokens);
    let whole: f64 = weights.iter().sum();
    for (&place, weight) in covered.iter().zip(weights) {
        requests[place].dollars = Some(dollars * (weight / whole));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MODEL: &str = "claude-haiku-4-5";

    fn request(id: &str, input: u64, dollars: Option<f64>) -> Request {
        Request {
            id: id.into(),
            model: MODEL.into(),
            tokens: Tokens {
                input,
                ..Tokens::default()
            },
            dollars,
            time: 0,
        }
    }

    fn sum(reports: impl IntoIterator<Item = Report>) -> (u64, Cost) {
        let mut tally = Tally::default();
        reports.into_iter().for_each(|report| tally.add(report));
        let (models, cost) = tally.sum(Prices::bundled());
        (models.values().map(|(tokens, _)| tokens.input).sum(), cost)
    }

    #[test]
    fn a_bill_adds_what_no_log_shows() {
        let (tokens, cost) = sum([
            Report::Used(request("a", 100, None)),
            Report::Billed(request("bill", 200, Some(7.0))),
            Report::Billed(Request {
                dollars: Some(99.0),
                ..Request::default()
            }),
        ]);
        assert_eq!(
            (tokens, cost.cost_usd, cost.is_estimate),
            (200, Some(7.0), false)
        );
    }

    #[test]
    fn what_comes_after_the_last_bill_is_estimated() {
        let (tokens, cost) = sum([
            Report::Used(request("a", 100, None)),
            Report::Billed(request("bill", 100, Some(7.0))),
            Report::Used(request("b", 1_000_000, None)),
        ]);
        assert_eq!(
            (tokens, cost.cost_usd, cost.is_estimate),
            (1_000_100, Some(8.0), true)
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn each_request_counts_once_at_its_largest(sizes in prop::collection::vec((0..5usize, 1..1000u64), 0..30)) {
            let mut largest = [0; 5];
            sizes.iter().for_each(|&(id, size)| largest[id] = size.max(largest[id]));
            let reports = sizes.iter().map(|&(id, size)| Report::Used(request(&id.to_string(), size, None)));
            prop_assert_eq!(sum(reports).0, largest.iter().sum::<u64>());
        }
    }
}
