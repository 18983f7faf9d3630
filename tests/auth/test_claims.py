"""Tokens shaped as each provider documents them, signed by the test's own issuer."""

import pytest

from tests.auth.issuer import AUDIENCE

GITHUB = "https://token.actions.githubusercontent.com"
USE = {"scopes": ["appium:use"]}

SHAPES = {
    "Auth0": (
        {"rolesClaim": "https://lab.example.com/roles"},
        {
            "aud": [AUDIENCE, "https://login.example.com/userinfo"],
            "scope": "",
            "permissions": ["appium:use"],
            "https://lab.example.com/roles": ["qa"],
        },
    ),
    "Keycloak realm": ({"rolesClaim": "realm_access.roles"}, {"realm_access": {"roles": ["qa"]}}),
    "Keycloak client": (
        {"rolesClaim": "resource_access.lab.example.roles"},
        {"resource_access": {"lab": {}, "lab.example": {"roles": ["qa"]}}},
    ),
    "Entra ID": (
        {"subjectClaim": "oid"},
        {"sub": "pairwise", "oid": "first", "scope": None, "scp": "appium:use", "roles": ["qa"]},
    ),
    "Okta": (
        {"rolesClaim": "groups"},
        {"scope": None, "scp": ["appium:use"], "cid": "client", "groups": ["qa"]},
    ),
    "Cognito": (
        {"rolesClaim": "cognito:groups"},
        {"aud": None, "client_id": AUDIENCE, "token_use": "access", "cognito:groups": ["qa"]},
    ),
}


@pytest.mark.parametrize(("entry", "claims"), SHAPES.values(), ids=SHAPES)
async def test_each_provider_gives_the_same_identity(guard, issuer, entry, claims):
    identity = await (await guard(oauth=issuer.entry(**entry))).call(issuer.token(**claims))
    assert (identity.subject, identity.kind) == ("first", "user")
    assert (identity.scopes, identity.roles) == ({"appium:use"}, {"qa"})


async def test_only_the_named_claims_give_rights(guard, issuer):
    guarded = await guard(oauth=issuer.entry(scopeClaim="rights"))
    token = issuer.token(groups=["admin"], realm_access={"roles": ["admin"]}, roles="not admin")
    error = await guarded.call(token)
    assert (error.code, error.sign_in_for) == ("insufficient_scope", ("appium:use",))


@pytest.mark.parametrize(
    "claims", [{"client_id": "first"}, {"gty": "client-credentials"}, {"idtyp": "app"}]
)
async def test_a_client_acting_for_itself_is_a_service(guard, issuer, claims):
    assert (
        await (await guard(oauth=issuer.entry())).call(issuer.token(**claims))
    ).kind == "service"


async def test_a_github_job_gets_the_grant_of_the_first_entry_that_it_meets(guard, issuer):
    github = issuer.entry(issuer=GITHUB, jwksUri=f"{issuer.url}/jwks")
    main = {"repository": "my-org/app", "ref": ["refs/heads/main", "refs/tags/v*"]}
    guarded = await guard(
        oauth=[
            {**github, "require": main, "grant": {**USE, "roles": ["release"]}},
            {**github, "require": {"repository": "my-org/*"}, "grant": USE},
        ]
    )

    def job(repository, ref):
        sub = f"repo:{repository}:ref:{ref}"
        return issuer.token(iss=GITHUB, sub=sub, repository=repository, ref=ref, roles=["admin"])

    release = await guarded.call(job("my-org/app", "refs/tags/v2"))
    assert (release.kind, release.roles) == ("service", {"release"})
    assert (await guarded.call(job("my-org/app", "refs/pull/1/merge"))).roles == set()
    for stranger in ("my-org-2/app", "other/my-org/app", None):
        error = await guarded.call(job(stranger, "refs/heads/main"))
        assert error.code == "invalid_credential"
        assert "`repository`" in error.message


async def test_gitlab_conditions_match_as_text_with_only_the_star_special(guard, issuer):
    require = {"project_id": 42, "ref_protected": True, "user_login": "deploy[bot]"}
    guarded = await guard(oauth=issuer.entry(require=require, grant=USE))
    job = {"scope": None, "project_id": "42", "ref_protected": "true", "user_login": "deploy[bot]"}
    assert await guarded.outcome(issuer.token(**job)) == "allowed"
    for change in ({"project_id": "420"}, {"ref_protected": "false"}, {"user_login": "deployb"}):
        assert await guarded.outcome(issuer.token(**{**job, **change})) == "invalid_credential"
