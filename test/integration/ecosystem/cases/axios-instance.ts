import axios from 'axios';
import { httpOrigin } from '../servers.ts';

const api = axios.create({ baseURL: `${httpOrigin()}/v1`, proxy: false });
api.interceptors.request.use((config) => {
  config.headers.set('X-Shop', 'south');
  return config;
});

export const rows = ['tea', 'jam'];
export const compute = async (item: string) => (await api.get(`/${item}`)).data;
