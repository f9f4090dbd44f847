"""Builds the FastAPI application, and turns errors into responses."""

from collections.abc import Callable

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from makegood.core.errors import UsageError
from makegood.core.text import printable
from makegood.web import api, pages
from makegood.web.consents import Unagreed
from makegood.web.guard import Guard
from makegood.web.projects import NotFound, ServedProjects
from makegood.web.rendering import STATIC, environment
from makegood.web.starts import Starts
from makegood.web.wording import for_a_page


def make_app(projects: ServedProjects, starts: Starts, token: str, closing: Callable[[], bool]) -> FastAPI:
    app = FastAPI(
        title="makegood",
        description='Send the token of the printed link as a Bearer token. A refusal is `{"error": TEXT}`.',
        openapi_url="/api/openapi.json",
        docs_url=None,  # that page would load its script from a CDN
        redoc_url=None,
    )
    app.state.projects, app.state.starts = projects, starts
    app.state.closing, app.state.templates = closing, environment()
    for name in app.state.templates.list_templates():
        app.state.templates.get_template(name)
    app.include_router(api.router)
    app.include_router(pages.router)
    app.mount("/static", StaticFiles(directory=STATIC))
    for kind in (UsageError, NotFound, OSError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(Guard, token=token, refuse=_refuse)
    app.add_exception_handler(Exception, _explain)
    return app


def _explain(request: Request, error: Exception) -> Response:
    match error:
        case NotFound():
            return _refuse(request, 404, str(error))
        case Unagreed():
            return JSONResponse({"error": printable(str(error)), "consent": error.consent.model_dump()}, 409)
        case UsageError():
            return _refuse(request, 400, for_a_page(str(error)))
        case RequestValidationError():
            faults = (f"`{'.'.join(map(str, f['loc'][1:])) or 'body'}`: {f['msg']}." for f in error.errors())
            return _refuse(request, 422, " ".join(faults))
        case HTTPException():
            return _refuse(
                request, error.status_code, "There is nothing here." if error.status_code == 404 else error.detail
            )
        case OSError():
            return _refuse(request, 503, f"The disk refused: {error}. Whatever was stored is kept.")
    return _refuse(request, 500, f"makegood has a bug: {type(error).__name__}: {error}. Whatever was stored is kept.")


def _refuse(request: Request, code: int, message: str) -> Response:
    if request.scope["path"].startswith("/api"):
        headers = {"WWW-Authenticate": "Bearer"} if code == 401 else None
        return JSONResponse({"error": printable(message)}, code, headers)
    return pages.render(request, "error", {"code": code, "message": message}, code)
