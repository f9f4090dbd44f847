"""The JSON API. The pages act through it too."""

from fastapi import APIRouter, Depends
from fastapi.security import HTTPBearer

from makegood.web.api import acting, reading

# The guard checks the token. This only says so in the OpenAPI document.
router = APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))])
router.include_router(reading.router)
router.include_router(acting.router)
